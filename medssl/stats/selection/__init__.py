"""Selection by what a case looks like, as well as by its class."""
