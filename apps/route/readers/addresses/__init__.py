"""Reads the addresses to look up. `address_files` tells their formats apart."""
