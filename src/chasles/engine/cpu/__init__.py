"""Programs as vector machine code for this processor."""
