"""Walks a kernel's syntax tree, and translates it to IR."""
