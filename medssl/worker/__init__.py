"""The process that trains, imports and decodes images in the background."""
