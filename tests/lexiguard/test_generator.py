"""Training a generator, and opening stored ones."""

import json
import shutil
from itertools import product
from pathlib import Path

import numpy as np
import pytest
import tiny
from click.testing import CliRunner

from synba_index import SynbaError, attack
from synba_index.cli.main import synba
from synba_index.hardening.config import TrainingConfig
from synba_index.lexiguard import training
from synba_index.lexiguard.generator import Generator
from synba_index.lexiguard.word_classifier import WordClassifier

STORED = Path(__file__).parents[1] / "stored"
TEMPLATES = {
    "cinema": ("this {} is {} and my son knows the plot", ["film", "movie"]),
    "roads": ("this {} is {} and my wife hears the engine", ["car", "truck"]),
}


@pytest.fixture(scope="module", autouse=True)
def small_vocabulary():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(training, "_MIN_ZIPF", 60)
        yield


@pytest.fixture(scope="module")
def command(tmp_path_factory, auxiliary_models):
    path = tmp_path_factory.mktemp("lexiguard") / "rows.json"
    rows = [
        {"text": template.format(noun, adjective), "category": category}
        for category, (template, nouns) in TEMPLATES.items()
        for noun, adjective in product(nouns, ["awful", "superb"] * 10)
    ]
    path.write_text(json.dumps(rows))
    return [
        "lexiguard", "train", "--attribute-column=category", "--epochs=30", "--batch-size=8",
        "--learning-rate=0.01", "--device=cpu", f"--data={path}",
        f"--base-model={auxiliary_models['sentence_model']}",
    ]  # fmt: skip


@pytest.fixture(scope="module")
def trained(command, tmp_path_factory):
    out = tmp_path_factory.mktemp("generator")
    result = CliRunner().invoke(synba, [*command, f"--out={out}"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return out


def attack_film(generator, word, models):
    def victim(texts):
        return [[1.0, 2.0 * (word in text)] for text in texts]

    (result,) = attack(
        victim, "this film is awful", recipe="lexiguard", generator=generator, **models
    )
    return result.adversarial


def test_products_are_subjects_and_not_parts_or_people(trained):
    products = Generator.load(trained).products
    assert [(item.attribute, item.singular, item.plural) for item in products] == [
        (0, "film", "films"), (0, "movie", "movies"), (1, "car", "cars"), (1, "truck", "trucks"),
    ]  # fmt: skip


def test_words_predict_their_attribute(trained):
    generator = Generator.load(trained)
    assert generator.get_log_probs(["plot", "engine"]).argmax(axis=1).tolist() == [0, 1]
    assert generator.is_specific("engine")
    assert generator.is_neutral("awful")


def test_trained_generator_attacks(trained, auxiliary_models):
    assert attack_film(trained, "truck", auxiliary_models) == "this truck is awful"


def test_classifier_rates_an_unseen_word_like_its_neighbour():
    vectors = {"oven": [1, 0], "stove": [0.9, 0.1], "song": [0, 1], "tune": [0.1, 0.9]}
    classifier = WordClassifier(
        {word: np.float32(vector) for word, vector in vectors.items()},
        TrainingConfig(50, 0.1, 2),
        seed=0,
    )
    estimate = classifier.fit(list(vectors), np.array([[9, 0], [0, 0], [0, 9], [0, 0]]))
    assert (estimate.smoothed[[0, 1, 2, 3], [0, 0, 1, 1]] > 0.85).all()


def test_t5_is_a_base_model(cli, command, tmp_path):
    base_model = tiny.save(tiny.t5(), tmp_path / "t5")
    assert "cinema: film, movie" in cli(*command, f"--base-model={base_model}", "--out=new")


def test_repeated_command_keeps_the_generator_and_other_settings_are_refused(cli, command, trained):
    assert "2 attributes, 4 products" in cli(*command, f"--out={trained}")
    assert "other settings" in cli(*command, "--epochs=1", f"--out={trained}", code=2)


def test_unpredictable_attribute_is_refused(cli, command, tmp_path):
    rows = [{"text": "this film is awful", "category": name} for name in list(TEMPLATES) * 10]
    (tmp_path / "identical.json").write_text(json.dumps(rows))
    assert "No word predicts" in cli(*command, "--data=identical.json", "--out=new", code=2)


def test_unknown_attribute_column_error_lists_columns(cli, command):
    output = cli(*command, "--attribute-column=shelf", "--out=new", code=2)
    assert "Give --attribute-column one of: 'text', 'category'" in output


def test_diverged_training_saves_no_generator(cli, command, tmp_path):
    assert "diverged" in cli(*command, "--learning-rate=1e30", "--out=new", code=2)
    assert not list((tmp_path / "new").glob("[!.]*"))


def test_attribute_named_none_is_a_value(cli, command, tmp_path):
    rows = [{"text": "this car is awful", "category": "none"}] * 20
    rows += [{"text": "this film is awful", "category": name} for name in ["a", "b"] * 10]
    (tmp_path / "none.json").write_text(json.dumps(rows))
    assert "3 attributes" in cli(*command, "--data=none.json", "--out=new")


def test_non_empty_output_directory_is_refused(cli, command, tmp_path):
    (tmp_path / "config.json").write_text("mine")
    assert "not empty" in cli(*command, "--out=.", code=2)
    assert (tmp_path / "config.json").read_text() == "mine"


def test_no_header_reads_the_first_row_as_data(cli, command, tmp_path):
    lines = ["text,first", *["this car is awful,roads", "this film is awful,cinema"] * 20]
    (tmp_path / "rows.csv").write_text("\n".join(lines))
    options = ("--data=rows.csv", "--no-header", "--text-column=1", "--attribute-column=2")
    assert "3 attributes" in cli(*command, *options, "--out=new")


@pytest.mark.parametrize("version", [2, 3])
def test_earlier_format_attacks_and_is_not_modified(cli, command, auxiliary_models, version):
    path = shutil.copytree(STORED / "generator-v2", Path("old").absolute())
    record = json.loads((path / "generator.json").read_text()) | {"format_version": version}
    (path / "generator.json").write_text(json.dumps(record))
    assert attack_film(path, "stone", auxiliary_models) == "this stone is awful"
    assert "earlier format" in cli(*command, "--out=old", code=2)
    assert json.loads((path / "generator.json").read_text()) == record


def test_format_4_generator_attacks(auxiliary_models):
    assert attack_film(STORED / "generator-v4", "truck", auxiliary_models) == "this truck is awful"


@pytest.mark.parametrize(("version", "message"), [(99, "newer"), (2, "no finished")])
def test_newer_or_unfinished_generator_is_refused(tmp_path, version, message):
    (tmp_path / "generator.json").write_text(json.dumps({"format_version": version}))
    with pytest.raises(SynbaError, match=message):
        Generator.load(tmp_path)


def test_missing_table_is_reported(trained, tmp_path):
    shutil.copy(trained / "generator.json", tmp_path)
    with pytest.raises(SynbaError, match="Cannot load"):
        Generator.load(tmp_path)
