"""Types, the kernel IR and the stream graph, with one printer and one verifier."""
