"""Bringing cases and labels into a project."""
