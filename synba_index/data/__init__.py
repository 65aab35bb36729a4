"""Reading and writing tables, and matching their labels to classes."""
