"""Kept until locating.py imports these from the package of tables."""

from medssl.workflows.tables import HOW, read_points

__all__ = ["HOW", "read_points"]
