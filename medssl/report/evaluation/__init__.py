"""An evaluation against the outcomes: its schema, sentences and tables."""
