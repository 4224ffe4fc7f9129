"""Programs as CUDA kernels. Only the driver is needed, and no toolkit."""
