"""Where a run computes: choosing a device, proving that it is right, and CUDA graphs."""
