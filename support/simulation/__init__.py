"""Simulated pools and reading histories whose truth is known, and how often the intervals hold it."""
