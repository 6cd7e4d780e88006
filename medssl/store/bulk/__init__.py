"""Reading a few columns of every case at once, where a record for each case would be too slow."""
