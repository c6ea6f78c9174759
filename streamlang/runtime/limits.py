"""Refuses at once an allocation that the system would grant and then not survive."""

import os


def physical_memory() -> int:
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


def require_memory(size: int) -> None:
    if size > physical_memory():
        raise MemoryError(f"{size:,} bytes are more than this machine has")
