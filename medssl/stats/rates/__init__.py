"""Population rates, and the estimate that follows from them."""
