"""Building an index file from word vectors and lexical resources."""
