"""What data cannot say about each family of machines: how its shared parts behave."""
