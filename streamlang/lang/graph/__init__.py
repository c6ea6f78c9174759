"""Runs a program on symbolic streams, to build its graph of operators."""
