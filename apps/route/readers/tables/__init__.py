"""Reads routing tables. `table_files` tells their formats apart."""
