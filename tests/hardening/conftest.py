import json

import pytest
import tiny

from synba_index.victims.loading import load_victim


@pytest.fixture(scope="package")
def data(victim, tmp_path_factory):
    """Labelled by the victim, so that its initial accuracy is 100%."""
    texts = [(text,) for text in tiny.TEXTS]
    predictions = load_victim(victim, sample_texts=texts, device="cpu").predict(texts)
    rows = [
        {"text": text, "label": prediction.class_index}
        for text, prediction in zip(tiny.TEXTS, predictions, strict=True)
    ]
    path = tmp_path_factory.mktemp("training") / "train.json"
    path.write_text(json.dumps(rows))
    return path


@pytest.fixture
def harden(cli, victim, data, flags):
    def run(*arguments, code=0):
        return cli(
            "harden", f"--model={victim}", f"--data={data}", "--epochs=2", "--batch-size=8",
            "--recipe=pwws", *flags, *arguments, code=code,
        )  # fmt: skip

    return run
