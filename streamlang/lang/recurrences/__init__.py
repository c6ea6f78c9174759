"""Recurrences that are linear over a semiring: the check, the coefficient form, the schedules."""
