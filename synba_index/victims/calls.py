"""Calling the user's own code on batches of texts, and on the sample texts at start-up."""

from collections.abc import Callable, Sequence
from itertools import batched
from typing import Any

import numpy as np

from synba_index import defaults
from synba_index.errors import SynbaError, get_first_line
from synba_index.models.batching import run_with_oom_retry
from synba_index.text.document import Fields
from synba_index.victims.errors import VictimUnavailableError
from synba_index.victims.interface import get_probe_texts
from synba_index.victims.scores import is_valid_row

type ScoreFunction = Callable[[list[Fields]], np.ndarray]

NONDETERMINISM_MESSAGE = (
    "The model is not deterministic: two calls on the same texts gave different answers. Turn off "
    "dropout and sampling, for example with `model.eval()`."
)
# Between two identical calls, as a fraction of the largest score. Above bfloat16's epsilon, 2**-7.
_MAX_JITTER = 0.01


def call_model(function: Callable[[list[Any]], Any], texts: Sequence[Fields]) -> Any:
    """Pass single texts as strings and pairs as tuples."""
    try:
        return function([text[0] if len(text) == 1 else text for text in texts])
    except SystemExit as error:
        raise SynbaError(
            f"The model raised SystemExit({error.code!r}). Raise an ordinary exception instead."
        ) from error


def score_in_batches(score: ScoreFunction, texts: Sequence[Fields]) -> np.ndarray:
    batches = map(list, batched(texts, defaults.BATCH_SIZE))
    return np.concatenate([out for batch in batches for _, out in run_with_oom_retry(score, batch)])


def score_samples(score: ScoreFunction, sample_texts: Sequence[Fields]) -> np.ndarray:
    """The scores of the sample and probe texts on which the model works, if they are repeatable."""
    texts = [*sample_texts, *get_probe_texts(sample_texts)]
    first, second = (
        call_on_samples(
            lambda batch: list(score_in_batches(score, batch)),
            texts,
            lambda row: bool(is_valid_row(row[None]).all()),
        )
        for _ in range(2)
    )
    if not all(is_repeated(first[index], second[index]) for index in first.keys() & second.keys()):
        raise SynbaError(NONDETERMINISM_MESSAGE)
    return np.array(list(first.values()))


def is_repeated(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two calls gave one text the same scores."""
    tolerance = _MAX_JITTER * abs(first).max(where=first > -np.inf, initial=1)
    return first.shape == second.shape and np.allclose(first, second, rtol=0, atol=tolerance)


def call_on_samples[Output](
    call: Callable[[list[Fields]], list[Output]],
    texts: list[Fields],
    is_finite: Callable[[Output], bool] = lambda _: True,
    hint: str = "It must take a list of texts and return scores or a label for each.",
) -> dict[int, Output]:
    """Outputs by index, without the texts that raise or give NaN."""
    outputs: dict[int, Output] = {}
    reason = "its scores are not finite numbers"
    try:
        outputs = dict(enumerate(call(texts)))
    except SynbaError:
        raise
    except Exception as error:
        reason = get_first_line(error)
        for index, text in enumerate(texts):
            try:
                (outputs[index],) = call([text])
            except VictimUnavailableError:
                raise
            except Exception:
                continue
    outputs = {index: output for index, output in outputs.items() if is_finite(output)}
    if not outputs:
        raise SynbaError(f"The model failed on all {len(texts)} sample texts ({reason}). {hint}")
    return outputs
