"""The index and the auxiliary models, each loaded on first use."""

import time
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from pathlib import Path

from synba_index import defaults
from synba_index.engine.corpus import Corpus
from synba_index.index.lookup import CandidateIndex
from synba_index.index.tagger import Tagger
from synba_index.models import auxiliary
from synba_index.models.causal_lm import CausalLM
from synba_index.models.encoder import SentenceEncoder
from synba_index.models.loading import choose_device
from synba_index.models.masked_lm import MaskedLM
from synba_index.models.nli import NliModel
from synba_index.models.verifier import EntailmentVerifier, create_verifier
from synba_index.utils.hashing import get_file_stamps

_EMPTY_CORPUS = Corpus()


class Resources:
    """What components reach as `context.tools`."""

    def __init__(
        self,
        *,
        index: CandidateIndex | str | Path | None = None,
        device: str | None = None,
        mlm: str = defaults.MLM,
        sentence_model: str = defaults.SENTENCE_MODEL,
        nli_model: str = defaults.NLI_MODEL,
        language_model: str = defaults.LANGUAGE_MODEL,
        corpus: Corpus | None = None,
        synonyms: Sequence[tuple[str, str]] = (),
        full_precision: bool = False,
    ) -> None:
        """`synonyms` are the user's (phrase, replacement) pairs."""
        if not isinstance(index, CandidateIndex):
            index = _load_index(index, get_file_stamps(str(index)) if index else ())
        self.index = index
        self.device = choose_device(device)
        self.mlm_name = str(mlm)
        self.encoder_name = str(sentence_model)
        self.nli_name = str(nli_model)
        self.language_model_name = str(language_model)
        self.corpus = corpus or _EMPTY_CORPUS
        self.synonyms = tuple(synonyms)
        self.loading_seconds = 0.0
        self._low_precision = not full_precision

    @cached_property
    def tagger(self) -> Tagger:
        return _load_tagger(self.index)

    @cached_property
    def mlm(self) -> MaskedLM:
        return self._load_model(auxiliary.load_masked_lm, self.mlm_name, self._low_precision)

    @cached_property
    def encoder(self) -> SentenceEncoder:
        return self._load_model(
            auxiliary.load_sentence_encoder, self.encoder_name, self._low_precision
        )

    @cached_property
    def nli(self) -> NliModel:
        return self._load_model(auxiliary.load_nli_model, self.nli_name)

    @cached_property
    def verifier(self) -> EntailmentVerifier:
        if self.nli_name != defaults.NLI_MODEL:
            return create_verifier(self.nli, adapted=False)
        nli = self._load_model(auxiliary.load_nli_model, defaults.VERIFIER_MODEL)
        return create_verifier(nli, adapted=True)

    @cached_property
    def language_model(self) -> CausalLM:
        return self._load_model(auxiliary.load_causal_lm, self.language_model_name)

    def load_named(self) -> None:
        """Load the non-default models now, so that a wrong name fails before any work."""
        for attribute, name, default in (
            ("mlm", self.mlm_name, defaults.MLM),
            ("encoder", self.encoder_name, defaults.SENTENCE_MODEL),
            ("nli", self.nli_name, defaults.NLI_MODEL),
            ("language_model", self.language_model_name, defaults.LANGUAGE_MODEL),
        ):
            if name != default:
                getattr(self, attribute)

    def _load_model[T](self, load: Callable[..., T], name: str, *options: bool) -> T:
        start_time = time.perf_counter()
        model = load(name, self.device, *options)
        self.loading_seconds += time.perf_counter() - start_time
        return model


@lru_cache(maxsize=2)
def _load_index(path: str | Path | None, _file_stamps: object) -> CandidateIndex:
    return CandidateIndex.load(path)


@lru_cache(maxsize=2)
def _load_tagger(index: CandidateIndex) -> Tagger:
    return Tagger(index.lexicon.arrays)
