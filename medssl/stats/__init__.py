"""The selection mechanism, its uncertainty and its tests. NumPy arrays in and out: no torch, no files.

SciPy is reached as `scipy.stats` and so on, which loads each part on first use. Reading a report needs none of them.
"""
