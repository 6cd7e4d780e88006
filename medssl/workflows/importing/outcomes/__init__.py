"""Importing outcomes: the diagnoses that histology or follow-up gave to cases that the project has."""
