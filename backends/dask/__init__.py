"""Runs a plan on the workers of a dask.distributed cluster."""
