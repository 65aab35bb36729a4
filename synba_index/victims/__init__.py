"""Adapters for the models under attack."""
