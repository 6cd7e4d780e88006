"""How the app hands work to a worker."""
