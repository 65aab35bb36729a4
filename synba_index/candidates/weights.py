"""The weights that fuse a candidate's three scores."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

from synba_index.errors import SynbaError


class Weights(NamedTuple):
    mlm: float
    thesaurus: float
    embedding: float

    @classmethod
    def validate(cls, values: Sequence[float]) -> Self:
        if (
            len(values) != 3
            or not all(0 <= value < math.inf for value in values)
            or not any(values)
        ):
            raise SynbaError(f"Weights are three numbers from 0 up, not all 0; got {values}.")
        return cls(*values)

    def fuse(self, mlm: Any, thesaurus: Any, embedding: Any) -> Any:
        """The weighted sum of scalars or arrays."""
        return self.mlm * mlm + self.thesaurus * thesaurus + self.embedding * embedding
