"""Lane IR to a machine's scheduled operations."""
