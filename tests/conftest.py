import json
import os

import pytest
import tiny
from click.testing import CliRunner
from hypothesis import settings

from synba_index import CandidateIndex
from synba_index.cli.main import synba
from synba_index.engine.resources import Resources

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")
# Tiny models gain nothing from threads, here or in the processes that tests start.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

KEYWORD_MODEL = '''
import os, time

def model(texts):
    """Scores a few keywords and none of their synonyms."""
    time.sleep(float(os.environ.get("MODEL_DELAY", 0)))
    if any("explode" in text for text in texts):
        raise RuntimeError("cannot score this")
    return [score(text.lower().replace(".", " ").replace(",", " ").split()) for text in texts]

def score(words):
    return [2 * words.count("dull") + 2 * words.count("awful"), 0.2 + 3 * words.count("superb")]

model.labels = ["negative", "positive"]
'''


@pytest.fixture(scope="session")
def index():
    return CandidateIndex.load()


@pytest.fixture(scope="session")
def auxiliary_models(tmp_path_factory):
    """Tiny auxiliary models, as options of `attack`."""
    directory = tmp_path_factory.mktemp("auxiliary_models")
    return {
        "mlm": tiny.save(tiny.model(kind="MaskedLM"), directory / "mlm"),
        "sentence_model": tiny.save(tiny.model(kind=""), directory / "encoder"),
        "nli_model": tiny.save(tiny.nli(), directory / "nli"),
        "language_model": tiny.save(
            tiny.model("gpt2", "CausalLM", initializer_range=0.02), directory / "lm"
        ),
        "device": "cpu",
    }


@pytest.fixture(scope="session")
def tools(auxiliary_models):
    return Resources(**auxiliary_models)


@pytest.fixture(scope="session")
def flags(auxiliary_models):
    """The auxiliary models as flags, except the language model, which few commands take."""
    return [
        f"--{name.replace('_', '-')}={value}"
        for name, value in auxiliary_models.items()
        if name != "language_model"
    ]


@pytest.fixture(scope="session")
def victim(tmp_path_factory):
    return tiny.save(tiny.balanced_classifier(), tmp_path_factory.mktemp("victim"))


@pytest.fixture(scope="session")
def keyword_model(tmp_path_factory):
    path = tmp_path_factory.mktemp("keywords") / "keywords.py"
    path.write_text(KEYWORD_MODEL)
    return f"{path}:model"


@pytest.fixture
def reviews(tmp_path):
    path = tmp_path / "reviews.jsonl"
    rows = [{"text": f"A dull story, part {n}.", "label": "negative"} for n in range(8)]
    rows += [
        {"text": "A superb cast.", "label": "positive"},
        {"text": "Fine.", "label": "negative"},
    ]
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs `synba ...` in a temporary directory, checks its exit code and returns its output."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, code=0, keys=None):
        result = CliRunner().invoke(
            synba, list(map(str, arguments)), input=keys, catch_exceptions=False
        )
        assert result.exit_code == code, result.output
        return result.output

    return run
