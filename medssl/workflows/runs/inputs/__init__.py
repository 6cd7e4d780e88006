"""What a run reads besides images and labels: metadata, embeddings and given scores."""
