"""What the kernels need from Numba: compilation, shared state, and vector arithmetic."""
