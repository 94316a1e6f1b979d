"""The arithmetic of ranking. Each kernel has one source, which runs on the CPU and on CUDA."""
