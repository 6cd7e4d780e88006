"""What the tests and the benchmarks share: simulated data, real servers and a browser."""
