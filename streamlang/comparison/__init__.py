"""`sl.compare`: sweeps of plans, and their tables, charts and pages."""
