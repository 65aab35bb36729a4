"""The built-in recipes, their registry, and candidate scoring without a victim."""
