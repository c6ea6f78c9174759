"""Passes over counted loops and their nests."""
