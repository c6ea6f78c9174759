"""The nearest-neighbour energy model, and its files."""
