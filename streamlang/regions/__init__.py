"""The graph compiler: a region of operators becomes one function of kernel IR."""
