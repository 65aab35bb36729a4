"""Device selection, safe loading of Hugging Face models, and the model cache."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from http import HTTPStatus
from typing import Any, Concatenate

import torch

from synba_index.errors import SynbaError, get_first_line
from synba_index.utils.hashing import get_file_stamps


class MissingHeadError(SynbaError):
    """A checkpoint that was not trained for the task."""


def choose_device(name: str | None) -> torch.device:
    if name in (None, "auto"):
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        device = torch.device(str(name))
        torch.empty(1, device=device)
    except (RuntimeError, AssertionError) as error:
        raise SynbaError(
            f"Cannot use device {name!r} ({get_first_line(error)}). Try cpu."
        ) from error
    return device


@contextmanager
def silence_transformers() -> Iterator[None]:
    """Disable progress bars and warnings, then restore the caller's settings."""
    from transformers.utils import logging

    verbosity, had_progress_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_progress_bars:
            logging.enable_progress_bar()


@contextmanager
def translate_load_errors(name: str) -> Iterator[None]:
    try:
        with silence_transformers():
            yield
    except SynbaError, MemoryError:
        raise
    except Exception as error:  # the hub, safetensors and tokenizers raise unrelated types
        if "trust_remote_code" in str(error):
            raise SynbaError(
                f"{name} needs to run custom code. If you trust it, pass --trust-remote-code."
            ) from error
        if _is_connection_failure(error):
            raise SynbaError(
                f"Cannot download {name}: the Hugging Face hub is unreachable and the model is "
                "not cached. Check the network and HF_HUB_OFFLINE, or give a local directory."
            ) from error
        raise SynbaError(
            f"Cannot load {name}: {get_first_line(error)} Check the model's name or directory."
        ) from error


def load_pretrained(
    auto_class: str,
    name: str,
    *,
    head: str | None,
    trust_remote_code: bool = False,
    **options: Any,
) -> tuple[Any, Any]:
    """A model and its tokenizer. With `head`, a checkpoint that lacks weights is refused."""
    import transformers

    with translate_load_errors(name):
        model, loading_info = getattr(transformers, auto_class).from_pretrained(
            name, trust_remote_code=trust_remote_code, output_loading_info=True, **options
        )
        if head and loading_info["missing_keys"]:
            raise MissingHeadError(
                f"{name} has no trained {head} head (it lacks "
                f"{min(loading_info['missing_keys'])}). Name a checkpoint trained for that task."
            )
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            name, trust_remote_code=trust_remote_code
        )
    # Given no tokenizer files, transformers creates one with only the special tokens.
    if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
        raise SynbaError(f"{name} holds no tokenizer. Add it: tokenizer.save_pretrained({name!r}).")
    return model.eval(), tokenizer


def cache_model[**P, T](
    load: Callable[Concatenate[str, P], T],
) -> Callable[Concatenate[str, P], T]:
    """Keep the last model that `load(name, ...)` returned, until its local files change."""

    @lru_cache(maxsize=1)
    def load_version(_stamps: object, /, *args: Any, **kwargs: Any) -> T:
        return load(*args, **kwargs)

    def load_cached(name: str, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return load_version(get_file_stamps(name), name, *args, **kwargs)  # type: ignore[arg-type]

    return load_cached


def _is_connection_failure(error: BaseException | None) -> bool:
    from huggingface_hub.errors import LocalEntryNotFoundError

    while error is not None:
        status = getattr(getattr(error, "response", None), "status_code", 0)
        # The hub client raises LocalEntryNotFoundError when it has neither network nor cache.
        if isinstance(error, ConnectionError | TimeoutError | LocalEntryNotFoundError):
            return True
        if status >= HTTPStatus.INTERNAL_SERVER_ERROR or status == HTTPStatus.TOO_MANY_REQUESTS:
            return True
        error = error.__cause__ or error.__context__
    return False
