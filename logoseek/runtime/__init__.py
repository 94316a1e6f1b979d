"""Cores, threads, worker processes, memory and compilation. Nothing here knows of pictures or marks."""
