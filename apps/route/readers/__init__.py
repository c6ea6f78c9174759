"""Reads routing tables (`table_files`) and addresses (`address_files`), in all their formats."""
