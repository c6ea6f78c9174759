"""Reads routing tables and addresses, in all their formats."""
