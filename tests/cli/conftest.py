import pytest

# The model decides "negative" for a text with one of its keywords.
MODEL = """def model(texts):
    margins = [2.0 * any(word in text for word in {keywords!r}) - 1 for text in texts]
    return [[margin, -margin][::{step}] for margin in margins]
model.labels = ["negative", "positive"][::{step}]
"""


@pytest.fixture
def write_keyword_model(tmp_path):
    """Writes NAME.py, and returns its flag."""

    def write(name, *keywords, reverse_classes=False):
        source = MODEL.format(keywords=keywords, step=-1 if reverse_classes else 1)
        (tmp_path / f"{name}.py").write_text(source)
        return f"--model={name}.py:model"

    return write


@pytest.fixture
def run_attack(cli, reviews):
    """Attacks `reviews` without editing "part", so that a model with that keyword is robust."""

    def run(*arguments, code=0):
        flags = ("--data", reviews, "--recipe=pwws", "--protect=part", "--device=cpu")
        return cli("run", *flags, *arguments, code=code)

    return run
