"""Passes over straight-line code, branches and calls."""
