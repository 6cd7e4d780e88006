"""`medssl benchmark`: hide labels in a fully labelled set, run methods, and score them against the truth."""
