"""The lock on torch's one random generator."""

import threading

# New networks draw on that generator, so loading a model in another thread would change a run's start.
GLOBAL_GENERATOR = threading.Lock()
