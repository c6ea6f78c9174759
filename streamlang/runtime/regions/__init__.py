"""Compiled regions at run time: their memory, their calls, and what to do when one stops."""
