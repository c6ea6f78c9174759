"""Runs lane IR on the host, to count how often each part runs and what it touches."""
