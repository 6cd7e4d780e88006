"""The parts that the pages are built from, and the server around them."""
