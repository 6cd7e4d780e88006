"""The selection mechanism, its uncertainty and its tests. NumPy arrays in and out: no torch, no files."""
