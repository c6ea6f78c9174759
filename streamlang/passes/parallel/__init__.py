"""Passes over `Parallel` loops, for the lanes, for threads and for GPUs."""
