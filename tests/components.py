"""A candidate source and a victim whose behaviour a test can compute."""

from synba_index import CandidateSource


class SuffixSource(CandidateSource):
    def words(self, context, word):
        return [word + "x", word + "y"]


def create_linear_victim(weights, bias):
    """A linear victim on whole words: positive means class 1."""
    return lambda texts: [
        [0.0, bias + sum(weights.get(w, 0) for w in text.split())] for text in texts
    ]
