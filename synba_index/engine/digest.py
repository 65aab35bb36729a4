"""Digests of a recipe's configuration and code, stable across processes."""

import hashlib
import inspect
from collections.abc import Iterable, Iterator, Mapping
from enum import Enum
from pathlib import PurePath
from types import CodeType, FunctionType
from typing import Any, ClassVar

import numpy as np

from synba_index.utils.hashing import hash_text

# Bounds the walk through attributes, which may be cyclic or may reach a whole model.
_MAX_DEPTH = 8
_DATA_TYPES = (str, int, float, list, tuple, set, frozenset, dict)


class Configurable:
    """An object whose configuration is part of a run's fingerprint."""

    # Stored digests hash this name, so it stays when the class is renamed.
    config_name: ClassVar[str | None] = None

    def get_config(self) -> Mapping[str, Any]:
        """The settings that can change a result. Stored digests hash the keys and their order."""
        return _get_public_attributes(self)


def compute_config_digest(component: Configurable) -> str:
    return hash_text(_serialize(component))[:16]


def compute_code_digest(components: Iterable[Configurable]) -> str:
    """Covers the methods, class attributes and global data of users' classes; else empty."""
    members = [
        (name, member)
        for component in components
        for class_ in type(component).__mro__
        if class_.__module__.partition(".")[0] not in ("synba_index", "abc", "builtins")
        for name, member in vars(class_).items()
        if isinstance(member, FunctionType) or not name.startswith("_")
    ]
    return hash_text(_serialize(members))[:16] if members else ""


def _get_public_attributes(value: object) -> dict[str, Any]:
    attributes = getattr(value, "__dict__", {})
    return {name: item for name, item in attributes.items() if not name.startswith("_")}


def _serialize(value: Any, depth: int = 0) -> str:
    """Like repr, but without memory addresses or hash order."""
    if isinstance(value, Enum):
        return str(value.value)
    if isinstance(value, str | bytes | int | float | PurePath | None):
        return repr(value)
    if depth > _MAX_DEPTH:
        return type(value).__name__
    if isinstance(value, list | tuple):
        return f"[{','.join(_serialize(item, depth + 1) for item in value)}]"
    if isinstance(value, set | frozenset):
        return _serialize(sorted(value, key=str), depth)
    if isinstance(value, Mapping):
        return _serialize(list(value.items()), depth - 1)
    if isinstance(value, Configurable):
        name = vars(type(value)).get("config_name") or type(value).__name__
        return name + _serialize(value.get_config(), depth + 1)
    if isinstance(value, FunctionType):
        return _serialize(list(_iter_function_contents(value)), depth)
    if inspect.isclass(value) or inspect.ismodule(value) or inspect.isroutine(value):
        return str(getattr(value, "__name__", ""))
    if hasattr(value, "__array__"):
        array = np.asarray(value.detach().cpu().float() if hasattr(value, "detach") else value)
        if array.dtype.hasobject:
            return _serialize(array.tolist(), depth)
        return f"{array.shape}{hashlib.sha256(array.tobytes()).hexdigest()}"
    attributes = getattr(value, "pattern", None) or _get_public_attributes(value)
    return type(value).__name__ + (_serialize(attributes, depth + 1) if attributes else "")


def _iter_function_contents(function: FunctionType) -> Iterator[Any]:
    """The bytecode, constants, defaults, and the data that the function reads by name."""
    namespace = {**function.__globals__, **inspect.getclosurevars(function).nonlocals}
    yield function.__defaults__
    pending = [function.__code__]
    while pending:
        code = pending.pop()
        pending += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
        yield code.co_code, code.co_names
        yield [constant for constant in code.co_consts if not isinstance(constant, CodeType)]
        # Lower-case globals and closure variables are usually mutable state, such as counters.
        names = (name for name in (*code.co_names, *code.co_freevars) if name.isupper())
        yield [namespace[name] for name in names if isinstance(namespace.get(name), _DATA_TYPES)]
