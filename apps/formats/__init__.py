"""What the built-in apps share: file formats, and parts of their commands. It is internal."""
