"""A source, a constraint and a search of your own: synba-run --recipe own_parts.py:recipe ..."""

from synba_index import CandidateSource, Constraint, Recipe, Search, attack

HOUSE_STYLE = {"awful": ["terrible", "bad"], "colour": ["color"]}


class HouseStyle(CandidateSource):
    def words(self, context, word):
        return HOUSE_STYLE.get(word, [])


class NoShortWords(Constraint):
    def allows(self, context, candidate):
        return len(candidate.word) > 3


class OneSwap(Search):
    def run(self, attempt):
        context = attempt.context
        candidates = yield from context.candidates(context.original, context.positions)
        outcomes = yield from attempt.query([context.original.with_swaps(c) for c in candidates])
        return next((outcome for outcome in outcomes if outcome.fooled), None)


recipe = Recipe("house-style", HouseStyle(), OneSwap(), [NoShortWords()])

if __name__ == "__main__":

    def model(texts):
        return [[0.9, 0.1] if "awful" in text else [0.4, 0.6] for text in texts]

    for finding in attack(model, ["An awful colour."], recipe=recipe).findings:
        print(finding.original, "->", finding.adversarial)
