"""How a study is set up: its form's questions, the versions of its settings, and the order of its classes."""
