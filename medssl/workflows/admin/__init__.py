"""Backups, checks, moving, withdrawal and the demo."""
