"""One reader for each kind of data source. `readers.py` selects among them."""
