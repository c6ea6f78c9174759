"""Errors and warnings that need a kernel's whole IR."""
