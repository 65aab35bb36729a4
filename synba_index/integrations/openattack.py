"""SynBA's index as an OpenAttack substitute."""

from OpenAttack.attack_assist.substitute.word import WordSubstitute
from OpenAttack.exceptions import WordNotInDictionaryException
from OpenAttack.tags import TAG_English

from synba_index.index.lookup import CandidateIndex
from synba_index.index.schema import POS_OF_TAG

_OPENATTACK_POS = ("noun", "verb", "adj", "adv")


class IndexSubstitute(WordSubstitute):
    """Near neighbours of the same part of speech that are not antonyms."""

    TAGS = {TAG_English}  # noqa: RUF012

    def __init__(
        self, index: CandidateIndex | str | None = None, k: int = 50, min_cosine: float = 0.6
    ) -> None:
        self.index = index if isinstance(index, CandidateIndex) else CandidateIndex.load(index)
        self.k = k
        self.min_cosine = min_cosine

    def __call__(self, word: str, pos: str | None = None) -> list[tuple[str, float]]:
        # The base class sorts in descending order when pos is None.
        return self.substitute(word, pos)

    def substitute(self, word: str, pos: str | None) -> list[tuple[str, float]]:
        """(word, distance from 0 to 1), closest first."""
        if word not in self.index:
            raise WordNotInDictionaryException(word)
        antonyms = self.index.relations(word)["antonyms"]
        return [
            (other, (1 - cosine) / 2)
            for other, cosine in self.index.neighbours(word, self.k)
            if cosine >= self.min_cosine and other not in antonyms and self._has_pos(other, pos)
        ]

    def _has_pos(self, word: str, pos: str | None) -> bool:
        lexicon = self.index.lexicon
        forms = lexicon.forms.get_records(lexicon.ids[word]) if word in lexicon.ids else []
        parts = {_OPENATTACK_POS[POS_OF_TAG[tag]] for _, _, tag, _ in forms}
        return pos not in _OPENATTACK_POS or not parts or pos in parts
