"""The front end: decorators, Python syntax to typed IR, and the stream operators."""
