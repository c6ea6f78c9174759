"""The benchmarks that belong to no app, and the way in which all are timed."""
