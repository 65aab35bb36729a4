"""File, hashing and loading utilities with no dependency on the attack code."""
