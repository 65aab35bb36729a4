"""The options of a run, shared by the commands and by `attack`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from synba_index import defaults
from synba_index.data.dataset import Dataset
from synba_index.data.user_text import iter_corpus_texts, open_corpus, read_synonyms
from synba_index.engine.corpus import Corpus
from synba_index.engine.interfaces import Recipe, Search
from synba_index.errors import SynbaError
from synba_index.index.lookup import CandidateIndex
from synba_index.utils.files import read_json
from synba_index.victims.options import ModelOptions

if TYPE_CHECKING:
    from synba_index.engine.resources import Resources

WEIGHTS_FILE = "weights.json"


@dataclass(frozen=True)
class Settings(ModelOptions):
    recipe: str | Recipe = defaults.RECIPE
    search: str | Search | None = None
    weights: Sequence[float] | None = None
    generator: str | Path | None = None
    target: str | int | None = None
    query_budget: int | None = None
    protect: Sequence[str] = ()
    frozen_columns: Sequence[str] = ()
    seed: int = 0
    # As the user gave it, until `bind_corpus` replaces it with its statistics.
    corpus: Any = None
    # As the user gave them, until `__post_init__` replaces them with (phrase, replacement) pairs.
    synonyms: Any = ()

    text_columns: Sequence[str] = ()
    label_column: str | None = None
    label_map: Mapping[Any, Any] = field(default_factory=dict)
    no_header: bool = False
    split: str | None = None
    limit: int | None = None
    sample: int | None = None

    index: CandidateIndex | str | Path | None = None
    mlm: str = defaults.MLM
    sentence_model: str = defaults.SENTENCE_MODEL
    nli_model: str = defaults.NLI_MODEL
    language_model: str = defaults.LANGUAGE_MODEL
    workers: int | None = None
    ray_address: str | None = None

    @classmethod
    def from_options(cls, options: Mapping[str, Any]) -> Settings:
        """Settings from keyword arguments, in which None selects the default."""
        names = [setting.name for setting in fields(cls)]
        if unknown := [name for name in options if name not in names]:
            raise SynbaError(f"Unknown option {unknown[0]!r}. The options are {', '.join(names)}.")
        return cls(**{name: value for name, value in options.items() if value is not None})

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("protect", "frozen_columns", "text_columns"):
            value = getattr(self, name)
            values = (value,) if isinstance(value, str) or not np.iterable(value) else tuple(value)
            if name == "protect" and not all(isinstance(item, str) for item in values):
                raise SynbaError(f"protect is {value!r}; it must be a list of strings.")
            object.__setattr__(self, name, values)
        for name in ("query_budget", "limit", "sample", "workers", "seed"):
            if (value := getattr(self, name)) is None:
                continue
            if (
                not isinstance(value, int | float | np.integer)
                or value % 1
                or (name != "seed" and value < 1)
            ):
                raise SynbaError(f"{name} is {value!r}; it must be a positive integer.")
            object.__setattr__(self, name, int(value))
        if isinstance(self.label_column, list | tuple):
            object.__setattr__(self, "label_column", ",".join(map(str, self.label_column)))
        if not isinstance(self.label_map, Mapping):
            raise SynbaError(f"label_map is {self.label_map!r}; it must be a dict.")
        object.__setattr__(
            self, "synonyms", tuple(read_synonyms(() if self.synonyms is None else self.synonyms))
        )

    def bind_corpus(self, dataset: Dataset | None) -> Settings:
        """Settings whose `corpus` holds the statistics of the whole data and the user's corpus."""
        if isinstance(self.corpus, Corpus):
            return self
        datasets = [dataset] if dataset else []
        if self.corpus is not None:
            corpus = Path(self.corpus) if isinstance(self.corpus, str) else self.corpus
            columns = (dataset.columns.texts, dataset.columns.label) if dataset else ((), None)
            datasets.append(open_corpus(corpus, *columns))
        return replace(self, corpus=Corpus(chain.from_iterable(map(iter_corpus_texts, datasets))))

    def load_resources(self) -> Resources:
        # Imported late, so that an error in the data is reported before torch loads.
        from synba_index.engine.resources import Resources

        return Resources(
            index=self.index, device=self.device, mlm=self.mlm, sentence_model=self.sentence_model,
            nli_model=self.nli_model, language_model=self.language_model,
            corpus=self.corpus if isinstance(self.corpus, Corpus) else None, synonyms=self.synonyms,
            full_precision=self.full_precision,
        )  # fmt: skip

    def open_dataset(self, data: Any) -> Dataset:
        return Dataset(
            data, text_columns=self.text_columns, label_column=self.label_column, split=self.split,
            limit=self.limit, sample=self.sample, seed=self.seed, no_header=self.no_header,
        )  # fmt: skip


def parse_weights(argument: str) -> list[float]:
    """Three numbers with commas, or the directory or weights.json that `synba calibrate` wrote."""
    path = Path(argument) / WEIGHTS_FILE if Path(argument).is_dir() else Path(argument)
    try:
        return list(
            map(float, read_json(path)["weights"] if path.is_file() else argument.split(","))
        )
    except (ValueError, KeyError, TypeError) as error:
        raise SynbaError(
            f"Cannot read weights from {argument!r}. Give three numbers, such as 0.3,0.1,0.6, or "
            "the directory that synba calibrate wrote."
        ) from error
