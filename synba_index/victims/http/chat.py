"""--api openai: an LLM behind the Chat Completions API as a classifier."""

import math
import threading
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from synba_index.errors import SynbaError
from synba_index.text.document import Fields
from synba_index.victims.answers import Answer
from synba_index.victims.class_names import strip_reasoning, tokenize_name
from synba_index.victims.decoders import Decoder, LabelDecoder, LabelSetDecoder, OutputDescription
from synba_index.victims.http.protocols import TEXT_PLACEHOLDERS, Protocol
from synba_index.victims.interface import UNMAPPED, Prediction, compute_log_probs
from synba_index.victims.options import ModelOptions
from synba_index.victims.scores import MIN_PROBABILITY
from synba_index.victims.templates import fill_template, find_placeholders

_SINGLE_LABEL_PROMPT = (
    "Classify the text as one of: {classes}.\n\nText: {text}\n\nAnswer with the class name only."
)
_MULTI_LABEL_PROMPT = (
    "Which of these labels apply to the text: {classes}?\n\nText: {text}\n\n"
    "Answer with those labels only, separated by commas, or with: none"
)
# The most that OpenAI's API allows, and the most that some compatible servers do.
_TOP_LOGPROB_COUNTS = (20, 5)
# Tokens for the words and formatting around the class name.
_EXTRA_TOKEN_COUNT = 16
_REASONING_TOKEN_COUNT = 4096


class _Alternative(msgspec.Struct):
    token: str
    logprob: float


class _Token(_Alternative):
    top_logprobs: list[_Alternative] | None = None


class _Completion(msgspec.Struct):
    """What is stored of a response."""

    content: str | None
    tokens: list[_Token]


class ChatProtocol(Protocol):
    hint = "Check --model-name."

    def __init__(self, options: ModelOptions, field_count: int, classes: Sequence[str]) -> None:
        if len(classes) < 2 - options.multi_label:
            raise SynbaError("--api openai needs the class names. Give --classes a,b,c.")
        if (options.batch_size or 1) > 1:
            raise SynbaError("--api openai sends one text per request. Use --concurrency instead.")
        default = _MULTI_LABEL_PROMPT if options.multi_label else _SINGLE_LABEL_PROMPT
        if field_count > 1:
            default = default.replace("{text}", "{text}\n\nSecond text: {text_pair}")
        self._prompt = options.prompt or default
        if "text" not in find_placeholders(self._prompt):
            self._prompt = f"{self._prompt.rstrip()}\n\n{{text}}"
        if (field_count > 1) != ("text_pair" in find_placeholders(self._prompt)):
            raise SynbaError("--prompt must contain {text_pair} exactly if the data has pairs.")
        self._classes, self._model_name = classes, options.model_name
        # A token has at least one character, and nearly always two or more.
        answer_length = (sum if options.multi_label else max)(len(name) + 2 for name in classes)
        self._parameters: dict[str, Any] = {
            "temperature": 0,
            "max_tokens": _EXTRA_TOKEN_COUNT + answer_length // 2,
        }
        if not options.multi_label:
            self._parameters |= {"logprobs": True, "top_logprobs": _TOP_LOGPROB_COUNTS[0]}
        self._is_accepted = False
        self._lock = threading.Lock()

    def complete_path(self, path: str) -> str:
        path = path.rstrip("/") or "/v1"
        return path.removesuffix("/chat/completions") + "/chat/completions"

    def get_cache_scope(self) -> Any:
        return self._prompt, list(self._classes), self._model_name

    def create_request(self, texts: Sequence[Fields]) -> Any:
        values = dict(zip(TEXT_PLACEHOLDERS, texts[0], strict=False))
        content = fill_template(self._prompt, values | {"classes": ", ".join(self._classes)})
        model = {"model": self._model_name} if self._model_name else {}
        with self._lock:
            return model | {"messages": [{"role": "user", "content": content}]} | self._parameters

    def adapt_request(self, request: Any, response: Any = None, rejection: str = "") -> bool:
        """Drops the parameters that the server names, and gives a reasoning model more tokens."""
        with self._lock:
            is_current = self._parameters == {
                name: value for name, value in request.items() if name not in ("model", "messages")
            }
            if response is not None:
                self._is_accepted = True
                is_short = request.get("max_tokens", math.inf) < _REASONING_TOKEN_COUNT
                if not (is_short and _has_ended_while_reasoning(response)):
                    return False
                self._parameters["max_tokens"] = _REASONING_TOKEN_COUNT
                return True
            # Once a request has succeeded, a rejection is about its text, even if it quotes these.
            return not is_current or (not self._is_accepted and self._drop_parameter(rejection))

    def _drop_parameter(self, rejection: str) -> bool:
        parameters = self._parameters
        if "top_logprobs" in rejection and parameters.get("top_logprobs") == _TOP_LOGPROB_COUNTS[0]:
            parameters["top_logprobs"] = _TOP_LOGPROB_COUNTS[1]
        elif "logprobs" in rejection and "logprobs" in parameters:
            del parameters["logprobs"], parameters["top_logprobs"]
        elif "temperature" in rejection and "temperature" in parameters:
            del parameters["temperature"]
        elif "max_completion_tokens" in rejection and "max_tokens" in parameters:
            del parameters["max_tokens"]
            parameters["max_completion_tokens"] = _REASONING_TOKEN_COUNT
        else:
            return False
        return True

    def split_response(self, response: Any, text_count: int) -> list[Any]:
        choice = response["choices"][0]
        tokens = (choice.get("logprobs") or {}).get("content") or []
        value = {"content": choice["message"].get("content"), "tokens": tokens}
        return [msgspec.to_builtins(msgspec.convert(value, _Completion))]

    def parse_value(self, value: Any) -> Answer:
        completion = msgspec.convert(value, _Completion)
        # An empty answer is not the empty set of labels.
        content = strip_reasoning(completion.content or "") or None
        return Answer(content, tokens=completion.tokens)

    def create_decoder(self, samples: Sequence[Answer], description: OutputDescription) -> Decoder:
        decoder_type = LabelSetDecoder if description.is_multi_label else ChatDecoder
        return decoder_type(samples, description._replace(classes=self._classes))


def _has_ended_while_reasoning(response: Any) -> bool:
    choice = response["choices"][0]
    content = choice["message"].get("content") or ""
    return choice.get("finish_reason") == "length" and not strip_reasoning(content)


class ChatDecoder(LabelDecoder):
    """The answer's text decides the class. Log-probabilities, where given, score the classes."""

    def __init__(self, samples: Sequence[Answer], description: OutputDescription) -> None:
        self.has_scores = True
        super().__init__(samples, description)
        mapped = [p for p in self.decode(samples) if p.class_index != UNMAPPED]
        self.has_scores = all(prediction.log_probs for prediction in mapped)

    def decode(self, answers: Sequence[Answer]) -> list[Prediction]:
        return [
            prediction._replace(
                log_probs=_score_classes(answer.tokens, self.labels, prediction.class_index)
            )
            if self.has_scores and prediction.class_index != UNMAPPED
            else prediction
            for answer, prediction in zip(answers, super().decode(answers), strict=True)
        ]


def _score_classes(tokens: Sequence[_Token], labels: Sequence[str], chosen: int) -> list[float]:
    """Log-probabilities, normalized over the classes; empty if the tokens do not give them.

    Follows the tokens of the chosen name until they identify it. Each alternative token on that
    path adds its probability to the classes whose names it begins, in equal parts.
    """
    names = list(map(_normalize_spelling, labels))
    token_texts = [_normalize_spelling(token.token) for token in tokens]
    first = max((i + 1 for i, token in enumerate(tokens) if "</think>" in token.token), default=0)
    starts = (i for i in range(first, len(tokens)) if token_texts[i])
    start = next((i for i in starts if "".join(token_texts[i:]).startswith(names[chosen])), None)
    if start is None or len(tokens[start].top_logprobs or ()) < 2:
        return []
    probabilities, prefix, path_probability = np.zeros(len(names)), "", 1.0
    for token, token_text in zip(tokens[start:], token_texts[start:], strict=True):
        for alternative in token.top_logprobs or ():
            spelling = prefix + _normalize_spelling(alternative.token)
            if spelling and alternative.token != token.token:
                matches = [i for i, name in enumerate(names) if name.startswith(spelling)]
                mass = path_probability * math.exp(alternative.logprob) / max(len(matches), 1)
                probabilities[matches] += mass
        prefix, path_probability = prefix + token_text, path_probability * math.exp(token.logprob)
        if sum(name.startswith(prefix) for name in names) <= 1:
            break
    probabilities[chosen] += path_probability
    logits = np.log(np.maximum(probabilities, MIN_PROBABILITY))
    return list(compute_log_probs(logits[None])[0].tolist())


def _normalize_spelling(text: str) -> str:
    return "".join(tokenize_name(text))
