"""The team, and signing in."""
