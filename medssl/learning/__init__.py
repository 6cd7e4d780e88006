"""Networks, augmentation, objectives, one training loop and cross-fitting. Arrays in, arrays out."""
