"""Reading cases and marking nodules."""
