"""Reading and writing users' files: encodings, compression, CSV and tables."""
