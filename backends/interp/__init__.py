"""The scalar reference interpreter, which defines the language."""
