"""From what users pass to columns."""
