"""`CandidateScorer`: a recipe's ranked candidates, with no victim."""

from collections.abc import Sequence
from typing import Any

from synba_index import defaults
from synba_index.constraints.trust import MinTrust
from synba_index.engine.interfaces import Recipe
from synba_index.engine.recipe_context import RecipeContext
from synba_index.engine.result import validate_text
from synba_index.engine.scheduler import Step, run_all
from synba_index.errors import SynbaError
from synba_index.index.lookup import CandidateIndex
from synba_index.runs.engine_factory import learn_domain, resolve_recipe
from synba_index.runs.settings import Settings
from synba_index.text.document import Document
from synba_index.text.variant import Candidate

# A position, or a word, which stands for its first occurrence.
type WordReference = int | str


class CandidateScorer:
    """`options` are those of `attack` that concern candidates, such as `corpus` and `device`."""

    def __init__(
        self,
        index: CandidateIndex | str | None = None,
        *,
        recipe: str | Recipe = defaults.RECIPE,
        weights: Sequence[float] | None = None,
        min_trust: float | None = None,
        **options: Any,
    ) -> None:
        settings = Settings.from_options(
            options | {"index": index, "recipe": recipe, "weights": weights}
        )
        self.recipe = resolve_recipe(settings)
        constraints = [c for c in self.recipe.constraints if isinstance(c, MinTrust)]
        default_min_trust = max((constraint.min_trust for constraint in constraints), default=0)
        self.min_trust = default_min_trust if min_trust is None else min_trust
        self.tools = learn_domain(settings, None).load_resources()

    @staticmethod
    def words(text: str) -> list[str]:
        """The words that positions index."""
        return [word.text for word in Document(text).words]

    def candidates(self, text: str, word: WordReference) -> list[Candidate]:
        """The candidates of one word, best first."""
        (candidates,) = self.score([text], [[word]])[0].values()
        return candidates

    def score(
        self, texts: Sequence[str], words: Sequence[Sequence[WordReference]] | None = None
    ) -> list[dict[int, list[Candidate]]]:
        """For each text, the candidates by position: of `words`, or of every editable word."""
        if isinstance(texts, str) or (words is not None and len(words) != len(texts)):
            raise SynbaError("Give a list of texts and, if any, one list of words for each.")
        return run_all(
            self._score_text(text, None if words is None else words[index])
            for index, text in enumerate(texts)
        )

    def _score_text(
        self, text: str, words: Sequence[WordReference] | None
    ) -> Step[dict[int, list[Candidate]]]:
        if text.strip() and (problem := validate_text((text,))):
            raise SynbaError(f"Cannot score it: {problem}.")
        context = RecipeContext(Document(text), self.recipe, self.tools)
        positions = context.positions
        if words is not None:
            positions = [_find_position(context.document, word) for word in words]
        groups: dict[int, list[Candidate]] = {position: [] for position in positions}
        editable = sorted(groups.keys() & set(context.positions))
        candidates = yield from context.candidates(context.original, editable)
        candidates = yield from context.rescore_candidates(candidates, context.original)
        for candidate in sorted(candidates, key=lambda swap: (-swap.trust, -swap.score)):
            if candidate.trust >= self.min_trust:
                groups[candidate.position].append(candidate)
        return groups


def _find_position(document: Document, reference: WordReference) -> int:
    words = [word.lower for word in document.words]
    if isinstance(reference, str):
        if reference.lower() not in words:
            raise SynbaError(f"The text has no word {reference!r}. Name one of its words.")
        return words.index(reference.lower())
    if not 0 <= reference < len(words):
        raise SynbaError(f"Position {reference} is outside the text, which has {len(words)} words.")
    return reference
