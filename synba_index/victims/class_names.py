"""Mapping a model's answers to classes."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress

from synba_index.errors import SynbaError
from synba_index.victims.interface import UNMAPPED
from synba_index.victims.labels import NO_LABEL, remove_no_label

type ClassName = str | int

_WORD = re.compile(r"(?<!\w)-\d+|[^\W_]+[+#]*")
_INTEGER = re.compile(r"-?\d{1,18}")
_DEFAULT_NAME = re.compile(r"label_(\d{1,9})", re.IGNORECASE)
_SEPARATOR = re.compile(r"[,;|\n]")
_SENTENCE_END = re.compile(r"(?<=[.!])[*_\"'`]*\s+|(?<!:)\n+")
_REASONING = re.compile(r"<think>.*?(?:</think>|\Z)", re.DOTALL)
_CODE_FENCE = re.compile(r"\A```\w*\n|```\Z")
# The words that may surround a class name, as in "The sentiment is positive".
_FILLER_WORDS = frozenset(
    "the a an this that it s is as of for be would answer label labels class category "
    "classification classified sentiment intent topic text message review sentence output "
    "prediction result final overall".split()
)
_REFUSAL_WORDS = frozenset("not no cannot can't i i'm sorry unable unsure or maybe error".split())
_EMPTY_SET_ANSWERS = ((), ("none",), ("no", "label"), ("no", "labels"))
# A longer answer is a sentence, unless a known class has as many words.
_MAX_NEW_NAME_WORD_COUNT = 3
# A two-class model that returns a larger integer returns a percentage, not a class.
_MAX_UNEXPECTED_CLASS_NUMBER = 10


def tokenize_name(name: ClassName) -> tuple[str, ...]:
    """Equal for `card_arrival`, `Card arrival.` and `**card-arrival**`."""
    return tuple(_WORD.findall(str(name).casefold()))


def split_names(names: str) -> list[str]:
    return [name.strip() for name in _SEPARATOR.split(names) if name.strip()]


def sort_names(names: Iterable[str]) -> list[str]:
    """Numbers sort by value, so that LABEL_2 precedes LABEL_10."""
    return sorted(names, key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(20), name))


def are_integers(names: Iterable[ClassName]) -> bool:
    return all(_INTEGER.fullmatch(str(name)) for name in names)


def has_default_names(names: Iterable[str]) -> bool:
    return all(_INTEGER.fullmatch(name) or _DEFAULT_NAME.fullmatch(name) for name in names)


def strip_reasoning(answer: str) -> str:
    return _REASONING.sub("", answer).strip()


def expand_label_names(known_classes: Sequence[str]) -> list[str]:
    """The distinct labels, where a known class may be several labels in one string."""
    known_classes = remove_no_label(known_classes)
    names = [name for entry in known_classes for name in split_names(entry)]
    return names if names == known_classes else sorted(set(names))


def name_label_columns(column_count: int, known_classes: Sequence[str]) -> list[str]:
    """Unnamed multi-label outputs take the data's names, if there are as many of those."""
    names = expand_label_names(known_classes)
    if len(names) == column_count and not are_integers(names):
        return names
    return [str(index) for index in range(column_count)]


class ClassResolver:
    """If `is_open`, an answer that looks like a class name is appended to `labels`."""

    def __init__(self, labels: Sequence[str], is_open: bool = False) -> None:
        self.labels = list(labels)
        self.is_open = is_open
        self._build_indices()

    def resolve_class(self, answer: ClassName | None) -> int:
        """The class index, or UNMAPPED."""
        if answer is None:
            return UNMAPPED
        index = self._find_name(answer)
        if index is None and isinstance(answer, str):
            index = self._find_in_prose(answer)
        if index is None and self.is_open and self._is_new_name(answer):
            index = len(self.labels)
            self.labels.append(str(answer).strip())
            self._build_indices()
        return UNMAPPED if index is None else index

    def resolve_label_set(self, answer: Sequence[ClassName] | ClassName | None) -> set[int] | None:
        """None if any part of the answer names no class."""
        if isinstance(answer, str) and self._find_name(answer) is None:
            answer = _CODE_FENCE.sub("", strip_reasoning(answer))
            if tokenize_name(answer) in _EMPTY_SET_ANSWERS:
                return set()
            answer = [name for name in split_names(answer) if tokenize_name(name)]
        names = [answer] if answer is None or isinstance(answer, str | int) else answer
        indices = set(map(self.resolve_class, names))
        return None if UNMAPPED in indices else indices

    def _build_indices(self) -> None:
        self._by_name = {name: index for index, name in enumerate(self.labels) if name != NO_LABEL}
        counts = Counter(map(tokenize_name, self._by_name))
        self._by_words = {
            words: index
            for name, index in self._by_name.items()
            if (words := tokenize_name(name)) and counts[words] == 1
        }

    def _find_name(self, answer: ClassName) -> int | None:
        name = str(answer).strip()
        if name in self._by_name:
            return self._by_name[name]
        if not name.endswith("?") and tokenize_name(name) in self._by_words:
            return self._by_words[tokenize_name(name)]
        if match := _DEFAULT_NAME.fullmatch(name):
            answer = int(match[1])
        is_index = isinstance(answer, int) and not self.is_open and not are_integers(self._by_name)
        return int(answer) if is_index and 0 <= int(answer) < len(self._by_name) else None

    def _find_in_prose(self, answer: str) -> int | None:
        """The first sentence must state one class and nothing else; the rest, no other class."""
        answer = _CODE_FENCE.sub("", strip_reasoning(answer)).strip()
        with suppress(ValueError, RecursionError):
            if isinstance(record := json.loads(answer), dict):
                indices = {self._find_name(v) for v in record.values() if isinstance(v, str)}
                return indices.pop() if len(indices := indices - {None}) == 1 else None
        first_sentence, *rest = _SENTENCE_END.split(answer, maxsplit=1)
        if "?" in first_sentence:
            return None
        words = tokenize_name(first_sentence)
        matches = [
            name
            for name in self._by_words
            if (start := _find_words(words, name)) is not None
            and _FILLER_WORDS.issuperset(words[:start] + words[start + len(name) :])
        ]
        if len(matches) != 1:
            return None
        rest_words = tokenize_name("".join(rest))
        for name in self._by_words:
            if _find_words(matches[0], name) is None and _find_words(rest_words, name) is not None:
                return None
        return self._by_words[matches[0]]

    def _is_new_name(self, answer: ClassName) -> bool:
        if isinstance(answer, int):
            return answer >= 0 and are_integers(self._by_name)  # -1 is the usual "no class"
        words = answer.casefold().split()
        word_counts = (len(name.split()) for name in self._by_name)
        return (
            bool(tokenize_name(answer))
            and len(words) <= max(_MAX_NEW_NAME_WORD_COUNT, *word_counts, 0)
            and (
                words in (["no"], ["no."])
                or _REFUSAL_WORDS.isdisjoint(word.strip(".,:!*") for word in words)
            )
            # A question is no class, but an identifier may end so: "reverted_card_payment?".
            and not (answer.rstrip().endswith("?") and "_" not in answer)
        )


def infer_open_classes(answers: Sequence[ClassName], known_classes: Sequence[str]) -> list[str]:
    """The classes of a model that declares none, from its sample answers and the data's labels."""
    if known_classes and are_integers(known_classes) and not are_integers(answers):
        if has_default_names(map(str, answers)):
            known_classes = [f"LABEL_{name}" for name in known_classes]
        else:
            raise SynbaError(
                f"The data's labels are numbers, but the model returns names, such as "
                f"{answers[0]!r:.60}. List its classes in the numbers' order with --classes."
            )
    if answers and are_integers(answers):
        numbers = {int(answer) for answer in answers if int(answer) >= 0}
        if (
            set(known_classes) == {"0", "1"}
            and max(numbers, default=0) > _MAX_UNEXPECTED_CLASS_NUMBER
        ):
            raise SynbaError(
                f"The model returned {max(numbers)}, but the data's classes are 0 and 1. If that "
                'is a score, set `function.output = "percentages"`; otherwise give --classes.'
            )
        numbers |= set(map(int, known_classes)) if are_integers(known_classes) else set()
        return [str(number) for number in sorted({0, 1} if numbers <= {0, 1} else numbers)]
    resolver = ClassResolver(known_classes, is_open=True)
    indices = set(map(resolver.resolve_class, sorted(map(str, answers), key=lambda a: (len(a), a))))
    new_names = sort_names(resolver.labels[len(known_classes) :])
    # If the model returns none of several known classes, it has other names for them.
    if len(known_classes) > 1 and new_names and indices.isdisjoint(range(len(known_classes))):
        return new_names
    return [*known_classes, *new_names]


def _find_words(words: tuple[str, ...], name: tuple[str, ...]) -> int | None:
    starts = range(len(words) - len(name) + 1)
    return next((start for start in starts if words[start : start + len(name)] == name), None)
