"""The benchmarks that belong to no app."""
