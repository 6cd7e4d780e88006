"""The forms and tabs that pages are made of."""
