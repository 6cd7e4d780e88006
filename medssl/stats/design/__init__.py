"""Samples with known chances: the random queue and audits."""
