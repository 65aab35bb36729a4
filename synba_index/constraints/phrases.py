"""Fixed phrases, whose words are not replaced one by one."""

from dataclasses import dataclass

from synba_index.candidates.contextual import OfflineParaphrases
from synba_index.constraints.words import NoStopWords, OnlyPlainWords
from synba_index.engine.context import Context
from synba_index.engine.expressions import find_lexicon_phrases
from synba_index.engine.interfaces import Constraint


@dataclass(frozen=True)
class NoFixedPhrases(Constraint):
    """Words of the index's phrases, in any inflection."""

    def editable(self, context: Context, position: int) -> bool:
        document, lexicon = context.document, context.tools.index.lexicon
        spans = context.get_state(self, lambda: list(find_lexicon_phrases(document, lexicon)))
        return not any(position in span for span in spans)


@dataclass(frozen=True)
class PlainWordsForOtherSources(Constraint):
    """Keeps a source other than the paraphrase table off function words, numbers and phrases.

    The table has its own rules for those.
    """

    def editable(self, context: Context, position: int) -> bool:
        return isinstance(context.source, OfflineParaphrases) or all(
            constraint.editable(context, position) for constraint in _PLAIN_WORD_CONSTRAINTS
        )


_PLAIN_WORD_CONSTRAINTS = (NoStopWords(), OnlyPlainWords(), NoFixedPhrases())
