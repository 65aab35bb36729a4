"""Cached loaders of the auxiliary models, which propose and check candidates."""

from typing import Any

import torch

from synba_index.models.causal_lm import CausalLM
from synba_index.models.encoder import SentenceEncoder
from synba_index.models.loading import cache_model, load_pretrained, translate_load_errors
from synba_index.models.masked_lm import MaskedLM
from synba_index.models.nli import NliModel


@cache_model
def load_masked_lm(name: str, device: torch.device, low_precision: bool = False) -> MaskedLM:
    mlm = MaskedLM(*_load_on_device("AutoModelForMaskedLM", "masked-LM", name, device))
    if low_precision:
        mlm.lower_precision()
    return mlm


@cache_model
def load_nli_model(name: str, device: torch.device) -> NliModel:
    return NliModel(*_load_on_device("AutoModelForSequenceClassification", "NLI", name, device))


@cache_model
def load_causal_lm(name: str, device: torch.device) -> CausalLM:
    return CausalLM(*_load_on_device("AutoModelForCausalLM", "language-model", name, device))


@cache_model
def load_sentence_encoder(
    name: str, device: torch.device, low_precision: bool = False
) -> SentenceEncoder:
    from sentence_transformers import SentenceTransformer

    with translate_load_errors(name):
        model = SentenceTransformer(name, device=str(device), trust_remote_code=False)
    encoder = SentenceEncoder(model.to(get_auxiliary_dtype(device)).eval())
    if low_precision:
        encoder.lower_precision()
    return encoder


def get_auxiliary_dtype(device: torch.device) -> torch.dtype:
    return torch.float16 if device.type == "cuda" else torch.float32


def _load_on_device(auto_class: str, head: str, name: str, device: torch.device) -> tuple[Any, Any]:
    dtype = get_auxiliary_dtype(device)
    model, tokenizer = load_pretrained(auto_class, name, head=head, dtype=dtype)
    return model.to(device), tokenizer
