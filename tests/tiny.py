"""Tiny real models and tokenizers, with random but seeded weights."""

import json
from importlib import resources

import torch
import transformers
from tokenizers import (
    Tokenizer,
    decoders,
    models,
    normalizers,
    pre_tokenizers,
    processors,
    trainers,
)

REVIEWS = [
    json.loads(line)
    for line in (resources.files("synba_index") / "demo" / "reviews.jsonl").read_text().splitlines()
]
TEXTS = [review["text"] for review in REVIEWS]
FAMILIES = ("bert", "distilbert", "roberta", "deberta-v2", "gpt2", "bart")
_LETTERS = list("abcdefghijklmnopqrstuvwxyz0123456789.,!?'-")
_WORDS = sorted(
    {word for text in TEXTS for word in text.split() if word.isalpha() and len(word) > 1}
)
_SPECIAL = {
    "pad_token": "[PAD]",
    "unk_token": "[UNK]",
    "cls_token": "[CLS]",
    "sep_token": "[SEP]",
    "mask_token": "[MASK]",
}


def _wrap_backend(backend, type_ids=False, **special):
    names = ["input_ids", *(["token_type_ids"] if type_ids else []), "attention_mask"]
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, model_input_names=names, **special
    )


def _add_template(backend):
    special_tokens = [(name, backend.token_to_id(name)) for name in ("[CLS]", "[SEP]")]
    backend.post_processor = processors.TemplateProcessing(
        "[CLS] $A [SEP]", "[CLS] $A [SEP] $B:1 [SEP]:1", special_tokens
    )
    return backend


def word_piece(type_ids=True):
    tokens = [
        *_SPECIAL.values(),
        *_LETTERS,
        *(f"##{c}" for c in _LETTERS),
        *_WORDS,
        "boring",
        "tedious",
        "dreary",
    ]
    backend = Tokenizer(
        models.WordPiece({p: n for n, p in enumerate(dict.fromkeys(tokens))}, unk_token="[UNK]")
    )
    backend.normalizer, backend.pre_tokenizer = (
        normalizers.BertNormalizer(),
        pre_tokenizers.BertPreTokenizer(),
    )
    backend.decoder = decoders.WordPiece()
    return _wrap_backend(_add_template(backend), type_ids, **_SPECIAL)


def create_unigram_tokenizer(extra=()):
    tokens = [*_SPECIAL.values(), *extra, "▁", *_LETTERS, *(f"▁{word}" for word in _WORDS)]
    backend = Tokenizer(models.Unigram([(token, -1.0) for token in tokens], unk_id=1))
    backend.pre_tokenizer, backend.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    return _wrap_backend(_add_template(backend), True, eos_token="[SEP]", **_SPECIAL)


def create_bpe_tokenizer(gpt2=False):
    backend = Tokenizer(models.BPE())
    backend.pre_tokenizer, backend.decoder = (
        pre_tokenizers.ByteLevel(add_prefix_space=False),
        decoders.ByteLevel(),
    )
    special = ["<s>", "<pad>", "</s>", "<mask>"]
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=600, special_tokens=special, initial_alphabet=alphabet, show_progress=False
    )
    backend.train_from_iterator(TEXTS, trainer)
    if gpt2:
        backend.post_processor = processors.ByteLevel(trim_offsets=False)
        return _wrap_backend(backend, bos_token="</s>", eos_token="</s>")
    backend.post_processor = processors.RobertaProcessing(
        ("</s>", 2), ("<s>", 0), add_prefix_space=False
    )
    return _wrap_backend(
        backend,
        **dict(zip(("bos_token", "pad_token", "eos_token", "mask_token"), special, strict=True)),
    )


def model(family="bert", kind="SequenceClassification", seed=0, **settings):
    tokenizer = {
        "bert": word_piece,
        "distilbert": lambda: word_piece(type_ids=False),
        "deberta-v2": create_unigram_tokenizer,
        "gpt2": lambda: create_bpe_tokenizer(gpt2=True),
    }.get(family, create_bpe_tokenizer)()
    shape = {
        "hidden_size": 32,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "max_position_embeddings": 128,
    }
    family_settings = {
        "distilbert": {"hidden_dim": 64},
        "gpt2": {"bos_token_id": 2, "eos_token_id": 2},
        "deberta-v2": {
            "intermediate_size": 64,
            "pooler_hidden_size": 32,
            "relative_attention": True,
            "pos_att_type": ["c2p", "p2c"],
        },
        "bart": {
            "decoder_layers": 1,
            "decoder_attention_heads": 2,
            "encoder_ffn_dim": 64,
            "decoder_ffn_dim": 64,
            "init_std": 0.3,
        },
    }.get(family, {"intermediate_size": 64})
    config = transformers.AutoConfig.for_model(
        family,
        vocab_size=len(tokenizer),
        **{"initializer_range": 0.3} | shape | family_settings | settings,
    )
    torch.manual_seed(seed)
    return getattr(transformers, f"AutoModel{'For' if kind else ''}{kind}").from_config(
        config
    ).eval(), tokenizer


def balanced_classifier(seed=0):
    """Its decision boundary is at the mean of the sample reviews, so that attacks succeed."""
    classifier, tokenizer = model(seed=seed, id2label={0: "NEGATIVE", 1: "POSITIVE"})
    with torch.no_grad():
        classifier.classifier.bias -= classifier(
            **tokenizer(TEXTS, padding=True, return_tensors="pt")
        ).logits.mean(0)
    return classifier, tokenizer


def nli(verdict="entailment"):
    names = ["contradiction", "entailment", "neutral"]
    classifier, tokenizer = model(id2label=dict(enumerate(names)))
    with torch.no_grad():
        classifier.classifier.bias[names.index(verdict)] = 30
    return classifier, tokenizer


def t5():
    sentinels = [f"<extra_id_{n}>" for n in range(20)]
    tokenizer = create_unigram_tokenizer(sentinels)
    config = transformers.T5Config(
        vocab_size=len(tokenizer), d_model=32, d_kv=16, d_ff=64, num_layers=1, num_heads=2,
        decoder_start_token_id=0, eos_token_id=tokenizer.eos_token_id,
    )  # fmt: skip
    torch.manual_seed(0)
    return transformers.T5ForConditionalGeneration(config), tokenizer


def save(components, directory):
    for component in components:
        component.save_pretrained(directory)
    return str(directory)
