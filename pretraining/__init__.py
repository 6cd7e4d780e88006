"""Trains the networks that outline nodules, on phantoms alone. `python -m pretraining` writes the shipped weights."""
