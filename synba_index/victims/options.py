"""The settings that say how to load and call the model under attack."""

import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any

from synba_index import defaults
from synba_index.errors import SynbaError
from synba_index.text.document import Fields
from synba_index.utils.hashing import hash_text

_METERED_SAMPLE_COUNT = 8
_CREDENTIAL_NAME = re.compile("key|token|secret|sig|pass|auth|code|credential", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    trust_remote_code: bool = False
    device: str | None = None
    # Whether to screen with the models themselves, instead of low-precision copies.
    full_precision: bool = False

    # Names, or one string of names with commas.
    classes: Sequence[str] = ()
    # `__post_init__` replaces the path of a template with its content.
    prompt: str | None = None
    multi_label: bool = False
    threshold: float | None = None

    api: str | None = None
    model_name: str | None = None
    request_template: str | None = None
    response_path: str | None = None

    max_total_queries: int | None = None
    batch_size: int | None = None
    rate_limit: float | None = None
    concurrency: int = defaults.CONCURRENCY
    timeout: float = defaults.TIMEOUT_SECONDS

    def __post_init__(self) -> None:
        object.__setattr__(self, "classes", _parse_classes(self.classes))
        for name in ("prompt", "request_template"):
            object.__setattr__(self, name, _read_template(name, getattr(self, name)))
        if self.api not in (None, *defaults.APIS):
            raise SynbaError(f"api is {self.api!r}; it must be one of {', '.join(defaults.APIS)}.")
        for name in ("max_total_queries", "batch_size", "concurrency"):
            if (value := getattr(self, name)) is not None:
                if not _is_between(value, 0, math.inf) or value % 1:
                    raise SynbaError(f"{name} is {value!r}; it must be a positive integer.")
                object.__setattr__(self, name, int(value))
        for name in ("rate_limit", "timeout"):
            if (value := getattr(self, name)) is not None and not _is_between(value, 0, math.inf):
                raise SynbaError(f"{name} is {value!r}; it must be a positive number.")
        if self.threshold is not None:
            if not _is_between(self.threshold, 0, 1):
                raise SynbaError(f"threshold is {self.threshold!r}; it must lie between 0 and 1.")
            object.__setattr__(self, "threshold", float(self.threshold))

    def is_metered(self, model: object) -> bool:
        """Whether calls to `model` have a cost, so that they are counted."""
        return is_url(model) or bool(self.max_total_queries or self.rate_limit)

    def select_samples(self, model: object, sample_texts: Sequence[Fields]) -> Sequence[Fields]:
        """The texts for the start-up checks."""
        return sample_texts[:_METERED_SAMPLE_COUNT] if self.is_metered(model) else sample_texts

    def get_batch_size(self, default: int = defaults.BATCH_SIZE) -> int:
        """A batch takes a small part of `max_total_queries`, so that little of it stays unused."""
        size = self.batch_size or default
        return min(size, self.max_total_queries // 10 or 1) if self.max_total_queries else size


def is_url(model: object) -> bool:
    return isinstance(model, str) and model.lower().startswith(("http://", "https://"))


def get_model_name(model: Any) -> str:
    """A name that is safe to store and print: a URL loses its credentials and query string."""
    if is_url(model):
        scheme, _, address = model.partition("://")
        return f"{scheme}://{re.split('[?#]', re.sub('^[^/?#]*@', '', address))[0]}"
    model = model[0] if isinstance(model, tuple) else model
    return str(model) if isinstance(model, str | Path) else type(model).__name__


def get_endpoint_identity(url: str) -> str:
    """The URL's name, and a digest of the query parameters that are not credentials."""
    parameters = url.partition("#")[0].partition("?")[2].split("&")
    kept = [p for p in parameters if p and not _CREDENTIAL_NAME.search(p.partition("=")[0])]
    digest = hash_text(ascii(sorted(kept)))[:8] if kept else ""
    return get_model_name(url) + digest


def _is_between(value: Any, low: float, high: float) -> bool:
    return isinstance(value, Real) and low < float(value) < high


def _parse_classes(classes: Any) -> tuple[str, ...]:
    names = classes.split(",") if isinstance(classes, str) else () if classes is None else classes
    names = tuple(str(name).strip() for name in names)
    if not all(names) or len({name.casefold() for name in names}) < len(names):
        raise SynbaError(f"classes is {classes!r:.80}; it must be distinct, non-empty names.")
    return names


def _read_template(name: str, template: Any) -> str | None:
    """A string with a placeholder is the template itself. Anything else is its path."""
    if template is None or (isinstance(template, str) and "{" in template):
        return template
    if isinstance(template, dict | list):
        return json.dumps(template)
    try:
        content = Path(template).read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError, TypeError) as error:
        raise SynbaError(
            f"Cannot read {name} from {template!s:.80}. Give a UTF-8 file, or a template with a "
            "placeholder such as {text}."
        ) from error
    # Without a placeholder, the text follows. The result is then never mistaken for a path.
    return content if "{" in content or name != "prompt" else f"{content.rstrip()}\n\n{{text}}"
