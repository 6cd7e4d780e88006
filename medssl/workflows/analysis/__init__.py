"""Studying the labels and a result: agreement, audits and single cases."""
