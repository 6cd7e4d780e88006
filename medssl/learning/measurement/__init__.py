"""Outlining the nodule at a point, and measuring it."""
