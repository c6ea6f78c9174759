"""Fills Zuker's matrices, and traces a structure back."""
