"""Loads labelled swaps in their sentences, for fit_scores.py.

labelled_swaps.csv holds model-written labels (2 fine, 1 borderline, 0 bad) and refers to its
sentences by file and row. docs/validity.md names the files. Swords adds people's ratings.
"""

import csv
import json
import zlib
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from synba_index import Candidate, choose_recipe
from synba_index.candidates.contextual import TextGroups
from synba_index.engine.corpus import Corpus, CorpusText
from synba_index.engine.recipe_context import RecipeContext
from synba_index.engine.resources import Resources
from synba_index.index.inflection import get_possible_tags, inflect_phrase
from synba_index.text.document import Document

LABELS_PATH = Path(__file__).with_name("labelled_swaps.csv")
# The selections of the second round: swaps of findings, and those that a gradient ranked first.
ADVERSARIAL = ("finding", "gradient")
ACCEPTANCE = {"2": 1.0, "1": 0.25, "0": 0.0}
SWORDS_FILE = "swords_dev.jsonl"
COINCO_FILE = "coinco.jsonl"
# Swords' raters said whether they would use a word themselves, which is stricter than accepting
# it. These are the rating that counts as 0, and the rating that counts as 1.
_SWORDS_BOUNDS = (0.25, 0.75)
_MAX_SWORDS_NEGATIVES = 6


class Example(NamedTuple):
    source: str
    row: int
    context: RecipeContext
    groups: TextGroups
    swap: Candidate
    acceptance: float
    is_finding: bool = False

    @property
    def is_held_out(self) -> bool:
        """Half of Swords, for the benchmark, and a tenth of the other rows."""
        divisor = 2 if self.source == SWORDS_FILE else 10
        return zlib.crc32(f"{self.source}{self.row}".encode()) % divisor == 0


@cache
def read_records(path: Path) -> list[dict]:
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file) if path.suffix == ".csv" else map(json.loads, file))


def read_texts(path: Path) -> list[CorpusText]:
    return [
        CorpusText(
            record.get("text") or record["hypothesis"], record.get("label", record.get("category"))
        )
        for record in read_records(path)
    ]


def create_swap(context: RecipeContext, position: int, lemma: str) -> Candidate | None:
    """The swap to `lemma` in the inflection of the word at `position`, if it has that form."""
    lexicon = context.tools.index.lexicon
    tags = get_possible_tags(context.document.words[position].lower, lexicon)
    tag = context.tags[position].rstrip("?")
    tag = tag if tag in tags else max(tags, key=tags.get, default="NN")
    word = lemma.replace(" ", "").replace("-", "").isalpha() and inflect_phrase(
        lemma.lower().strip(" -"), tag, lexicon
    )
    return Candidate(position, context.match_case(position, word)) if word else None


def iter_antonym_swaps(examples: list[Example]) -> Iterator[Example]:
    """Negative examples: a third of the labelled words that have an antonym, swapped for it."""
    for example in examples[::3]:
        context, swap = example.context, example.swap
        word, tag = context.document.words[swap.position].lower, context.tags[swap.position]
        part_of_speech = {"N": "noun", "V": "verb", "J": "adjective", "R": "adverb"}.get(tag[0])
        antonyms = context.tools.index.relations(word, part_of_speech)["antonyms"]
        if (
            swap.length == 1
            and antonyms
            and (new := create_swap(context, swap.position, antonyms[0]))
        ):
            yield example._replace(swap=new, acceptance=0.0, is_finding=False)


class ExampleLoader:
    def __init__(self, data_directory: Path) -> None:
        self._directory = data_directory
        self.get_resources = cache(self._create_resources)
        self.get_context = cache(self._create_context)

    def iter_labelled(self) -> Iterator[Example]:
        for record in read_records(LABELS_PATH):
            source, row = record["source"], int(record["row"])
            swap = Candidate(
                int(record["position"]), record["replacement"], length=int(record["length"])
            )
            acceptance, is_finding = ACCEPTANCE[record["label"]], record["selection"] in ADVERSARIAL
            yield Example(source, row, *self.get_context(source, row), swap, acceptance, is_finding)

    def iter_swords(self) -> Iterator[Example]:
        """Each target's rated substitutes in the target's inflection, and a few of the worst."""
        low, high = _SWORDS_BOUNDS
        for row, record in enumerate(read_records(self._directory / SWORDS_FILE)):
            context, groups = self.get_context(SWORDS_FILE, row)
            starts = [word.start for word in context.document.words]
            if record["start"] not in starts:
                continue
            position = starts.index(record["start"])
            listed = {r for span in groups.iter_groups([position]) for r in span.group.replacements}
            negative_count = 0
            for lemma, rating in record["ratings"].items():
                if not (swap := create_swap(context, position, lemma)):
                    continue
                negative_count += (is_negative := rating <= low and swap.word.lower() not in listed)
                if not is_negative or negative_count <= _MAX_SWORDS_NEGATIVES:
                    acceptance = min(max((rating - low) / (high - low), 0), 1)
                    yield Example(SWORDS_FILE, row, context, groups, swap, acceptance)

    def iter_coinco(self) -> Iterator[Example]:
        """The substitutes that at least three of a word's annotators wrote."""
        for row, record in enumerate(read_records(self._directory / COINCO_FILE)):
            context, groups = self.get_context(COINCO_FILE, row)
            words = [word.text for word in context.document.words]
            for target in record["targets"]:
                if words.count(target["word"]) == 1:
                    position = words.index(target["word"])
                    for lemma, votes in target["votes"].items():
                        if votes >= 3 and (swap := create_swap(context, position, lemma)):
                            acceptance = min(0.2 * votes, 1)
                            yield Example(COINCO_FILE, row, context, groups, swap, acceptance)

    def _create_resources(self, source: str) -> Resources:
        return Resources(corpus=Corpus(read_texts(self._directory / source)), full_precision=True)

    def _create_context(self, source: str, row: int) -> tuple[RecipeContext, TextGroups]:
        record = read_records(self._directory / source)[row]
        document = Document(record.get("text") or record["hypothesis"])
        context = RecipeContext(document, choose_recipe("synba"), self.get_resources(source))
        return context, TextGroups(context)
