"""Batches of records, running a graph, cancellation and the compile cache."""
