"""Taking labels, images, reports and models out of a project."""
