"""The accuracy of a test when only some cases have a verified outcome, and those were not chosen at random."""
