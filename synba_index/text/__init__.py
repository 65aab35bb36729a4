"""Words as spans of the untouched string, and edits to them."""
