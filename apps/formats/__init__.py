"""Readers and writers that several apps share."""
