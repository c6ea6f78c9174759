"""A search as the host sees it: its problem, its stages and its checkpoints."""
