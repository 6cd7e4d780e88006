"""The metadata columns of the cases, as they are and as they were."""
