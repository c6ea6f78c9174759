"""What runs give their users: output files, tables, timings and comparisons."""
