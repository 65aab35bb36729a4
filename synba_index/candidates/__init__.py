"""Candidate sources: the replacements that a recipe may try."""
