"""What importing, reading and withdrawal all need to know about a stored case."""
