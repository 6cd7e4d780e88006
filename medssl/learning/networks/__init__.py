"""The classifiers on offer."""
