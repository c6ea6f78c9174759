"""Facts about a function of the IR. There is one of each analysis, and none changes the IR."""
