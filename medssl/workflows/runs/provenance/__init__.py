"""What a run records so that it can be written up and repeated."""
