"""People, their sign-ins, and the record of what they did."""
