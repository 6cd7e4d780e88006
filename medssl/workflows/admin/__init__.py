"""Backups, checks, withdrawal and the demo."""
