"""Constraints on positions, swaps and edited sentences."""
