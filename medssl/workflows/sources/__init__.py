"""From a table, a folder or a PACS to crops."""
