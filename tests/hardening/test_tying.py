import numpy as np
import pytest
import tiny
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from synba_index import SynbaError
from synba_index.engine.resources import Resources
from synba_index.hardening.tying import build_synonym_graph, tie_synonyms
from synba_index.models.classifier import get_word_embeddings


def tokenize(tokenizer, word):
    return tokenizer(f" {word}", add_special_tokens=False)["input_ids"]


def test_tying_matches_reference_implementation(tools):
    model, tokenizer = tiny.model()
    embeddings = model.get_input_embeddings().weight.detach()
    words, adjacency = build_synonym_graph(tools)
    graph = {}
    for (word_id, other_id), weight in adjacency.todok().items():
        graph.setdefault(words[word_id], {})[words[other_id]] = float(weight)
    vocabulary = tokenizer.get_vocab()
    centroid = embeddings.mean(0)
    vectors = {
        word: (embeddings[vocabulary[word]] - centroid).numpy()
        for word in graph
        if word in vocabulary
    }
    norms = {word: np.linalg.norm(vector) for word, vector in vectors.items()}

    def compute_means():
        known = {word: [other for other in graph[word] if other in vectors] for word in graph}
        return {
            word: np.average(
                [vectors[n] for n in neighbours], 0, [graph[word][n] for n in neighbours]
            )
            for word, neighbours in known.items()
            if neighbours and word.isalpha()
        }

    for _ in range(2):
        vectors = compute_means() | vectors
    vectors |= {
        word: (vectors[word] + mean) / 2
        for word, mean in compute_means().items()
        if word in vectors
    }
    mean_norm = np.mean(list(norms.values()))
    expected = [v / np.linalg.norm(v) * norms.get(word, mean_norm) for word, v in vectors.items()]

    tie_synonyms(model, tokenizer, tools, rounds=1)
    actual = model.get_input_embeddings().weight[tokenizer.convert_tokens_to_ids(list(vectors))]
    assert len(vectors) > 1000
    assert np.allclose(actual - centroid, expected, atol=1e-5)


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_multi_token_synonym_is_saved_as_one_token(tools, family, tmp_path):
    model, tokenizer = tiny.model(family)
    suffix_ids = tokenize(tokenizer, "xflick")
    assert len(tokenize(tokenizer, "flick")) > 1
    tie_synonyms(model, tokenizer, tools, rounds=2)
    tiny.save((model, tokenizer), tmp_path)
    model = AutoModelForSequenceClassification.from_pretrained(tmp_path)
    tokenizer = AutoTokenizer.from_pretrained(tmp_path)
    (flick,), (film,) = (tokenize(tokenizer, word) for word in ("flick", "film"))
    embeddings = get_word_embeddings(model).weight
    assert torch.cosine_similarity(embeddings[flick], embeddings[film], dim=0) > 0.7
    assert tokenize(tokenizer, "xflick") == suffix_ids
    assert model(**tokenizer("a flick", return_tensors="pt")).logits.isfinite().all()


def test_protected_words_are_not_tied(tools):
    model, tokenizer = tiny.model()
    (film,) = tokenize(tokenizer, "film")
    before = model.get_input_embeddings().weight[film].clone()
    tie_synonyms(model, tokenizer, tools, rounds=2, protect=["Film", "flick"])
    assert torch.equal(model.get_input_embeddings().weight[film], before)
    assert len(tokenize(tokenizer, "flick")) > 1


def test_tokenizer_without_english_words_is_refused(tools, monkeypatch):
    monkeypatch.setattr(tiny, "TEXTS", ["да нет"])
    with pytest.raises(SynbaError, match="no whole English words"):
        tie_synonyms(*tiny.model("roberta"), tools, rounds=2)


def test_single_word_user_synonyms_are_tied(auxiliary_models):
    synonyms = [("Film", "zorblax"), ("film", "moving picture"), ("film", "quuxle")]
    model, tokenizer = tiny.model()
    tie_synonyms(
        model, tokenizer, Resources(**auxiliary_models, synonyms=synonyms), 2, protect=["quuxle"]
    )
    (zorblax,), (film,) = (tokenize(tokenizer, word) for word in ("zorblax", "film"))
    embeddings = get_word_embeddings(model).weight
    assert torch.cosine_similarity(embeddings[zorblax], embeddings[film], dim=0) > 0.9
    assert not {"moving picture", "quuxle"} & tokenizer.get_vocab().keys()
