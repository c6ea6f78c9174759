"""Facts about a function of the IR. A pass asks here rather than deriving its own."""
