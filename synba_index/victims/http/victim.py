"""A model behind HTTP as a victim."""

from collections.abc import Sequence

from synba_index.errors import SynbaError
from synba_index.text.document import Fields
from synba_index.victims.calls import call_on_samples
from synba_index.victims.class_names import are_integers, expand_label_names
from synba_index.victims.decoders import OutputDescription
from synba_index.victims.http.chat import ChatProtocol
from synba_index.victims.http.endpoint import Endpoint
from synba_index.victims.http.protocols import JsonProtocol, Protocol, TeiProtocol
from synba_index.victims.interface import Prediction, Victim, get_probe_texts
from synba_index.victims.ledger import Ledger
from synba_index.victims.options import ModelOptions

# The --api that each option needs.
_OPTION_APIS = {
    "request_template": "json",
    "response_path": "json",
    "prompt": "openai",
    "model_name": "openai",
}


class HttpVictim(Victim):
    def __init__(
        self,
        url: str,
        sample_texts: Sequence[Fields],
        options: ModelOptions,
        known_classes: Sequence[str],
        ledger: Ledger,
    ) -> None:
        texts = [*sample_texts, *get_probe_texts(sample_texts)]
        protocol = _create_protocol(options, len(texts[0]), known_classes)
        self._endpoint, self._ledger = Endpoint(url, protocol, options, ledger), ledger
        samples = call_on_samples(self._endpoint.fetch_answers, texts, hint=protocol.hint)
        description = OutputDescription(
            options.classes, known_classes, None, options.multi_label, options.threshold
        )
        self._decoder = protocol.create_decoder(list(samples.values()), description)
        self.labels, self.has_scores = self._decoder.labels, self._decoder.has_scores
        self.has_open_classes = self._decoder.has_open_classes
        self.is_multi_label = options.multi_label

    def predict(self, texts: Sequence[Fields]) -> list[Prediction]:
        return self._decoder.decode(self._endpoint.fetch_answers(texts))

    def verify(self, texts: Sequence[Fields]) -> list[Prediction]:
        return self._decoder.decode(self._endpoint.fetch_uncached_answers(texts))

    def get_usage(self) -> dict[str, int]:
        return self._ledger.get_usage()


def _create_protocol(
    options: ModelOptions, field_count: int, known_classes: Sequence[str]
) -> Protocol:
    api = options.api or "json"
    for name, required_api in _OPTION_APIS.items():
        if getattr(options, name) is not None and api != required_api:
            raise SynbaError(f"--{name.replace('_', '-')} needs --api {required_api}.")
    if api == "json":
        return JsonProtocol(options, field_count)
    if api == "tei":
        return TeiProtocol(options)
    names = expand_label_names(known_classes) if options.multi_label else known_classes
    return ChatProtocol(
        options, field_count, options.classes or (() if are_integers(names) else names)
    )
