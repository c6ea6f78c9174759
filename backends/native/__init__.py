"""SIMD code for the host, compiled just in time."""
