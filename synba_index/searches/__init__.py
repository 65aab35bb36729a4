"""Search algorithms over combinations of swaps."""
