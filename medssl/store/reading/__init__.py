"""Serving cases to readers: the choice of the next one, leases, practice, repeat reads and progress."""
