"""What the Overview page shows to each role."""
