"""The image viewer and the nodule marker."""
