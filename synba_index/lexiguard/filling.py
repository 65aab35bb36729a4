"""Replaces the words that are tied to the old product with words that go with the new one."""

import numpy as np

from synba_index.engine.context import Context
from synba_index.engine.scheduler import Step
from synba_index.index.inflection import get_lemmas
from synba_index.lexiguard.affinity import AffinityTable
from synba_index.lexiguard.generator import Generator
from synba_index.lexiguard.planning import Move, Slot
from synba_index.lexiguard.word_classes import get_polarity
from synba_index.models.masked_lm import MaskQuery
from synba_index.text.document import Document
from synba_index.text.variant import Candidate, Variant

# A replacement's score is the masked LM's log-probability, less its weighted misfit with the new
# product, plus its weighted cosine with the old word, which keeps its role.
_MISFIT_WEIGHT = 2.0
_ROLE_WEIGHT = 8.0
_MAX_MISFIT = 1.0
_MIN_LOG_PROB = -7.5
# The masked LM reads this many words on each side.
_CONTEXT_RADIUS = 8


def fill_slots(
    context: Context, generator: Generator, table: AffinityTable, move: Move
) -> Step[Variant | None]:
    """Gives each slot its best word, from left to right. None if no word fits one."""
    variant = context.original.with_swaps(*move.mention_swaps)
    for slot in move.slots:
        priors = _score_replacements(context, generator, table, move, slot, variant)
        if not priors or not (
            word := (yield from _choose_word(context, move, slot, variant, priors))
        ):
            return None
        for span in slot.occurrences:
            replacement = context.match_case(span.start, word)
            variant = variant.with_swaps(Candidate(span.start, replacement, length=len(span)))
    return variant


def _score_replacements(
    context: Context,
    generator: Generator,
    table: AffinityTable,
    move: Move,
    slot: Slot,
    variant: Variant,
) -> dict[str, float]:
    """Words that go with the product and are new to the text. Only a product becomes one."""
    lexicon = context.tools.index.lexicon
    if (group := table.replacements.get((slot.tag, get_polarity(slot.word, lexicon)))) is None:
        return {}
    used = get_lemmas(slot.word, lexicon).union(w.lower for w in Document(variant.fields[-1]).words)
    if slot.tag.startswith("NN") and slot.word not in generator.product_nouns:
        used |= generator.product_nouns
    misfits = group.misfits[:, move.product]
    scores = _ROLE_WEIGHT * group.vectors @ slot.vector - _MISFIT_WEIGHT * misfits
    return {
        group.words[row]: float(scores[row])
        for row in np.flatnonzero(misfits <= _MAX_MISFIT).tolist()
        if used.isdisjoint(get_lemmas(group.words[row], lexicon))
    }


def _choose_word(
    context: Context, move: Move, slot: Slot, variant: Variant, priors: dict[str, float]
) -> Step[str | None]:
    span = slot.occurrences[0]
    window = context.document.get_window(span.start, _CONTEXT_RADIUS, len(span))
    before, after = variant.split_around(span.start, window, len(span))
    if move.name not in f"{before} {after}".lower():
        before = f"{move.name}: {before}"
    (prediction,) = yield from context.request_cached(
        "candidates", context.tools.mlm.predict_masks, [MaskQuery(before, after, tuple(priors))]
    )
    scores = {
        word: log_prob + prior
        for (word, prior), log_prob in zip(priors.items(), prediction.log_probs, strict=True)
        if log_prob >= _MIN_LOG_PROB
    }
    return max(scores, key=scores.__getitem__, default=None)
