"""The steps from each project format to the next. They are frozen: none imports a rule that may change."""
