"""What people do with a project. The commands and the pages each call one of these and show the result."""
