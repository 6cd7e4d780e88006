"""A project folder: its settings, database, crops and runs."""
