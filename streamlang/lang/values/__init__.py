"""The typing rules, and the IR of each operator and built-in function on values already found."""
