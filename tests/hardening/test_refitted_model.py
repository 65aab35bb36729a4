import json
import pickle
from pathlib import Path

import joblib
import numpy as np
import pytest
import torch
from sentence_transformers import SentenceTransformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.svm import LinearSVC

from synba_index.victims.loading import load_victim

ENDINGS = ("today", "this morning", "on Monday", "at noon", "twice", "last week", "again", "now")
ROWS = [
    {"text": f"{start} {ending}.", "label": label}
    for label, start in (("declined", "My payment was declined"), ("late", "My card is delayed"))
    for ending in ENDINGS
]
TEXTS, LABELS = zip(*(row.values() for row in ROWS), strict=True)


@pytest.fixture
def harden(cli):
    def run(model, *arguments, code=0):
        Path("train.json").write_text(json.dumps(ROWS))
        return cli(
            "harden", f"--model={model}", "--data=train.json", "--out=new", "--device=cpu",
            "--recipe=synba-offline", "--check-recipe=pwws", *arguments, code=code,
        )  # fmt: skip

    return run


def fit_pipeline():
    return make_pipeline(TfidfVectorizer(), LinearSVC()).fit(TEXTS, LABELS)


def test_pipeline_learns_new_wording_and_its_control_does_not(harden):
    joblib.dump(fit_pipeline(), "router.joblib")
    content = Path("router.joblib").read_bytes()
    assert "--trust-remote-code" in harden("router.joblib", code=2)
    output = harden("router.joblib", "--trust-remote-code")
    assert "unseen swaps only" in output and output.endswith("Model: new/model.joblib\n")
    hardened, control = joblib.load("new/model.joblib"), joblib.load("new/control/model.joblib")
    assert type(hardened) is Pipeline and list(hardened.predict(TEXTS)) == list(LABELS)
    new_words = hardened[0].vocabulary_.keys() - control[0].vocabulary_.keys()
    assert not new_words.isdisjoint({"rejected", "refused", "denied"})
    assert control[0].vocabulary_.keys() <= fit_pipeline()[0].vocabulary_.keys()
    assert Path("router.joblib").read_bytes() == content
    assert harden("router.joblib", "--trust-remote-code").endswith(output[-300:])


@pytest.mark.parametrize("method", ["vanilla", "a2t"])
def test_search_is_refitted_with_its_best_parameters(harden, method):
    search = GridSearchCV(fit_pipeline(), {"tfidfvectorizer__min_df": [1, 2]}, cv=2)
    Path("router.pkl").write_bytes(pickle.dumps(search.fit(TEXTS, LABELS)))
    harden("router.pkl", "--trust-remote-code", f"--method={method}", "--eval-limit=0")
    hardened = pickle.loads(Path("new/model.pkl").read_bytes())
    assert type(hardened) is GridSearchCV and hardened.best_params_ == search.best_params_
    assert not np.array_equal(hardened.decision_function(TEXTS), search.decision_function(TEXTS))


def test_setfit_directory_keeps_its_layout_and_its_encoder(harden, auxiliary_models):
    encoder = SentenceTransformer(auxiliary_models["sentence_model"], device="cpu")
    encoder.save("setfit")
    head = LogisticRegression().fit(encoder.encode(TEXTS), [0] * 8 + [1] * 8)
    joblib.dump(head, "setfit/model_head.pkl")
    Path("setfit/config_setfit.json").write_text('{"labels": ["declined", "late"]}')
    harden("setfit", "--trust-remote-code", "--max-accuracy-drop=1")
    assert load_victim("new", trust_remote_code=True).labels == ["declined", "late"]
    assert np.allclose(SentenceTransformer("new").encode(TEXTS), encoder.encode(TEXTS))
    assert not np.allclose(joblib.load("new/model_head.pkl").coef_, head.coef_)


def test_encoder_with_a_torch_head_from_a_script(harden, auxiliary_models):
    Path("router.py").write_text(
        "import torch\nfrom sentence_transformers import SentenceTransformer\n"
        f"model = SentenceTransformer({auxiliary_models['sentence_model']!r}), "
        "torch.nn.Linear(32, 2)\n"
    )
    harden("router.py:model", "--label-map=declined=0,late=1", "--eval-limit=0")
    encoder, head = joblib.load("new/model.joblib")
    assert head(torch.tensor(encoder.encode(TEXTS))).argmax(1).tolist() == [0] * 8 + [1] * 8


def test_unsupported_models_and_methods_are_refused(harden, keyword_model):
    assert "use synba augment" in harden(keyword_model, code=2)
    joblib.dump(fit_pipeline(), "router.joblib")
    output = harden("router.joblib", "--trust-remote-code", "--method=tie", code=2)
    assert "needs a Hugging Face classifier" in output
    Path("router.py").write_text(
        "import joblib\nmodel = joblib.load('router.joblib')\n"
        "model[0].preprocessor = lambda text: text.lower()\n"
    )
    assert "cannot be saved" in harden("router.py:model", code=2)
    assert not Path("new").exists()
