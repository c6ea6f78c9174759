"""Longest-prefix match for IPv4 and IPv6. See docs/route.md."""

from .table import RouteTable

__all__ = ["RouteTable"]
