"""The request and response formats of --api json and --api tei."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import jmespath

from synba_index.errors import SynbaError, get_first_line
from synba_index.text.document import Fields
from synba_index.victims.answers import Answer, parse_answer
from synba_index.victims.decoders import Decoder, OutputDescription, create_decoder
from synba_index.victims.options import ModelOptions
from synba_index.victims.scores import OutputKind
from synba_index.victims.templates import fill_template, find_placeholders, get_sole_placeholder

TEXT_PLACEHOLDERS = ("text", "text_pair")
# The default of Text Embeddings Inference's --max-client-batch-size.
_DEFAULT_BATCH_SIZE = 32


class Protocol(ABC):
    batch_size = 1
    # Appended to the message of a start-up failure.
    hint = ""

    def complete_path(self, path: str) -> str:
        return path

    @abstractmethod
    def get_cache_scope(self) -> Any:
        """Everything besides the URL and the text that determines a stored value."""

    @abstractmethod
    def create_request(self, texts: Sequence[Fields]) -> Any: ...

    @abstractmethod
    def split_response(self, response: Any, text_count: int) -> list[Any]:
        """One JSON value per text. Raises ValueError, TypeError or LookupError if malformed."""

    def adapt_request(self, request: Any, response: Any = None, rejection: str = "") -> bool:
        """Whether the endpoint's reply changed the request format, so that a retry can succeed."""
        return False

    def parse_value(self, value: Any) -> Answer:
        return parse_answer(value)

    def create_decoder(self, samples: Sequence[Answer], description: OutputDescription) -> Decoder:
        return create_decoder(samples, description)


class JsonProtocol(Protocol):
    hint = "Check --api, --request-template and --response-path."

    def __init__(self, options: ModelOptions, field_count: int) -> None:
        names = TEXT_PLACEHOLDERS[:field_count]
        source = options.request_template or json.dumps({name: f"{{{name}}}" for name in names})
        try:
            self._template = json.loads(source)
        except ValueError as error:
            raise SynbaError(
                f"--request-template is not JSON ({error}). Put each placeholder in a string, as "
                'in {"text": "{text}"}.'
            ) from error
        placeholders = find_placeholders(source) & {"texts", *TEXT_PLACEHOLDERS}
        self._is_batched = placeholders == {"texts"}
        if not self._is_batched and placeholders != set(names):
            expected = " and ".join(f"{{{name}}}" for name in names)
            raise SynbaError(f'--request-template must contain either {expected}, or "{{texts}}".')
        if self._is_batched:
            self.batch_size = options.get_batch_size(_DEFAULT_BATCH_SIZE)
        elif (options.batch_size or 1) > 1:
            raise SynbaError('--batch-size needs a --request-template with "{texts}".')
        self._path = (options.response_path or "").removeprefix("$").removeprefix(".")
        try:
            self._expression = jmespath.compile(self._path or "@")
        except ValueError as error:
            raise SynbaError(
                f"--response-path {self._path!r} is not valid ({get_first_line(error)}). Write it "
                "as in result.intent, predictions[0] or predictions[*].label."
            ) from error

    def get_cache_scope(self) -> Any:
        return self._template, self._path

    def create_request(self, texts: Sequence[Fields]) -> Any:
        def fill_node(node: Any) -> Any:
            if isinstance(node, dict):
                return {key: fill_node(value) for key, value in node.items()}
            if isinstance(node, list):
                return list(map(fill_node, node))
            if not isinstance(node, str):
                return node
            if get_sole_placeholder(node) == "texts":
                return [text[0] if len(text) == 1 else text for text in texts]
            if "texts" in find_placeholders(node):
                raise SynbaError('In --request-template, "{texts}" must be a whole string.')
            return fill_template(node, dict(zip(TEXT_PLACEHOLDERS, texts[0], strict=False)))

        return fill_node(self._template)

    def split_response(self, response: Any, text_count: int) -> list[Any]:
        values = self._expression.search(response)
        if values is None and self._path and not _has_null_value(response, self._path):
            raise LookupError(f"it has no {self._path}")
        if not self._is_batched:
            values = [values]
        elif isinstance(values, dict):
            lists = [value for value in values.values() if isinstance(value, list)]
            values = lists[0] if len(lists) == 1 else values
        if not isinstance(values, list) or len(values) != text_count:
            raise ValueError(f"it is not a list of {text_count} answers")
        return values


def _has_null_value(response: Any, path: str) -> bool:
    """Whether the path exists. JMESPath gives None both for null and for a missing key."""
    parent_path, _, key = path.rpartition(".")
    parent = jmespath.search(parent_path or "@", response)
    return isinstance(parent, dict) and key in parent


class TeiProtocol(Protocol):
    """`POST /predict` of Text Embeddings Inference."""

    hint = "Check that the server runs a sequence classification model."

    def __init__(self, options: ModelOptions) -> None:
        self.batch_size = options.get_batch_size(_DEFAULT_BATCH_SIZE)
        # The server applies a softmax to several outputs, even those of a multi-label model.
        self._uses_raw_scores = options.multi_label

    def complete_path(self, path: str) -> str:
        return path.rstrip("/").removesuffix("/predict") + "/predict"

    def get_cache_scope(self) -> Any:
        return self._uses_raw_scores

    def create_request(self, texts: Sequence[Fields]) -> Any:
        # Each input is a list of its own, since a flat list of two strings is one pair.
        inputs = list(map(list, texts))
        return {"inputs": inputs, "truncate": True, "raw_scores": self._uses_raw_scores}

    def split_response(self, response: Any, text_count: int) -> list[Any]:
        values = [{record["label"]: float(record["score"]) for record in row} for row in response]
        if len(values) != text_count:
            raise ValueError(f"it is not a list of {text_count} answers")
        return values

    def parse_value(self, value: Any) -> Answer:
        return Answer(named_scores=value)

    def create_decoder(self, samples: Sequence[Answer], description: OutputDescription) -> Decoder:
        kind = OutputKind.LOGITS if self._uses_raw_scores else OutputKind.PROBABILITIES
        return create_decoder(samples, description._replace(kind=kind))
