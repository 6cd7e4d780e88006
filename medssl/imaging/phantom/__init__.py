"""Seeded, synthetic chest CT."""
