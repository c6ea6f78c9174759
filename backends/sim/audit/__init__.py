"""Steps through a schedule cycle by cycle, as a check on it."""
