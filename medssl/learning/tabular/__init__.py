"""What a model reads beside the image: columns and embeddings. No torch here, so the pages can check them."""
