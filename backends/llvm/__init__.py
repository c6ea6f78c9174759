"""Lane IR to LLVM IR text, and the only code that touches llvmlite."""
