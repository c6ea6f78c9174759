"""Lane IR to LLVM text for the device."""
