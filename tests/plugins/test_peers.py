"""Run these where TextAttack and OpenAttack are installed; see docs/library.md."""

import pickle
import subprocess
import sys
from importlib.machinery import FileFinder
from pathlib import Path

import pytest

from synba_index import attack, defaults

textattack = pytest.importorskip("textattack")
TEXT = "an intriguing, if dull, story"


@pytest.fixture(scope="module")
def wrapper():
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    model = AutoModelForSequenceClassification.from_pretrained(defaults.DEMO_MODEL)
    tokenizer = AutoTokenizer.from_pretrained(defaults.DEMO_MODEL, model_max_length=32)
    return textattack.models.wrappers.HuggingFaceModelWrapper(model, tokenizer)


def test_pickled_embedding_works_with_textattack_components(index):
    from synba_index.integrations.textattack import IndexEmbedding

    embedding = pickle.loads(pickle.dumps(IndexEmbedding()))
    swap = textattack.transformations.WordSwapEmbedding(5, embedding=embedding)
    constraint = textattack.constraints.semantics.WordEmbeddingDistance(embedding, min_cos_sim=0.8)
    original = textattack.shared.AttackedText("dull qzx")
    kept = constraint.call_many(swap(original), original)
    assert [text.words[0] for text in kept] == [
        w for w, c in index.neighbours("dull", 5) if c >= 0.8
    ]
    assert embedding["qzx"] is None
    assert embedding.get_mse_dist("dull", "good") == pytest.approx(
        ((embedding["dull"] - embedding["good"]) ** 2).sum(), abs=1e-3
    )
    with pytest.raises(KeyError):
        embedding.word2index("qzx")


def test_recipe_succeeds_before_and_after_pickling(wrapper):
    from synba_index.integrations import textattack as plugin

    recipe, label = plugin.attack(wrapper), int(wrapper([TEXT]).argmax())
    for instance in (recipe, pickle.loads(pickle.dumps(recipe))):
        assert isinstance(
            instance.attack(TEXT, label), textattack.attack_results.SuccessfulAttackResult
        )
    assert len(pickle.dumps(recipe.transformation)) < 1000


def test_attack_from_file(tmp_path):
    (tmp_path / "rows.py").write_text(
        "import textattack\ndataset = textattack.datasets.Dataset([('a dull story', 0)])"
    )
    recipe = Path(__file__).parents[2] / "examples/textattack_recipe.py"
    command = [
        sys.executable,
        "-m",
        "textattack",
        "attack",
        "--attack-from-file",
        recipe,
        "--dataset-from-file",
        "rows.py",
    ]
    process = subprocess.run(
        [*command, "--model-from-huggingface", defaults.DEMO_MODEL],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert "Attack success rate" in process.stdout, process.stderr


def test_textattack_wrapper_loads_as_victim(wrapper):
    (result,) = attack(wrapper, TEXT, recipe="synba-2022")
    assert (result.status, result.gradients) == ("succeeded", 1)


def test_openattack_substitute_works_with_pwws(monkeypatch):
    # As docs/library.md describes: OpenAttack calls this method, which Python no longer has.
    monkeypatch.setattr(
        FileFinder, "find_loader", lambda self, name: [self.find_spec(name).loader], raising=False
    )
    openattack = pytest.importorskip("OpenAttack")
    import numpy as np

    from synba_index.integrations.openattack import IndexSubstitute

    class Victim(openattack.Classifier):
        def get_prob(self, texts):
            return np.array(
                [[0.9, 0.1] if "dull" in text.split() else [0.2, 0.8] for text in texts]
            )

        def get_pred(self, texts):
            return self.get_prob(texts).argmax(axis=1)

    class WhitespaceTokenizer(openattack.text_process.tokenizer.Tokenizer):
        TAGS = IndexSubstitute.TAGS

        def do_tokenize(self, text, pos_tagging=True):
            return [(word, "adj") if pos_tagging else word for word in text.split()]

        def do_detokenize(self, words):
            return " ".join(words)

    substitute = pickle.loads(pickle.dumps(IndexSubstitute()))
    distances = [distance for _, distance in substitute("dull")]
    assert distances == sorted(distances)
    attacker = openattack.attackers.PWWSAttacker(
        WhitespaceTokenizer(), substitute, filter_words=["so"]
    )
    assert attacker(Victim(), {"x": "so dull"}).split()[1] in dict(substitute("dull", "adj"))
