"""Importing from the app. This is the web process's half; the worker's is in `errands`."""
