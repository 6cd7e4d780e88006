"""What a run reports, and how that is put into sentences and tables."""
