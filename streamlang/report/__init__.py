"""What one run, benchmark or study says of itself."""
