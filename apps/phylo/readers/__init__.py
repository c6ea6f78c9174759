"""Reads alignments and trees, in all their formats."""
