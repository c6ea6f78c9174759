"""A plan's run in simulated time."""
