"""What the devices share in turning a program into LLVM code."""
