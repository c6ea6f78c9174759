"""Vectorisation: from kernel IR to lane IR."""
