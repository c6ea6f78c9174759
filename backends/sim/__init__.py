"""Simulated machines. docs/simulation.md says how the steps fit together."""
