"""Serving cases to readers: the choice of the next one, leases, repeat reads and each reader's progress."""
