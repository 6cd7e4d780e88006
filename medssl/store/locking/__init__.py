"""The locked test set: which cases are in it, and who has looked at it."""
