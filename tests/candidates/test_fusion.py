import numpy as np
import pytest
import tiny
import torch

from synba_index import choose_recipe
from synba_index.candidates.contextual import TextGroups, create_span_request
from synba_index.candidates.fusion import FITTED_WEIGHTS
from synba_index.candidates.span_scorer import get_span_scorer
from synba_index.engine.recipe_context import RecipeContext
from synba_index.models.masked_lm import MaskQuery
from synba_index.text.document import Document


@pytest.fixture(scope="module")
def requests(tools):
    contexts = [RecipeContext(Document(t), choose_recipe("synba"), tools) for t in tiny.TEXTS[:6]]
    return [
        create_span_request(context, span)
        for context in contexts
        for span in TextGroups(context).iter_groups(context.positions)
    ]


def test_batched_fusion_equals_one_span_at_a_time(tools, requests):
    scorer = get_span_scorer(tools.mlm, FITTED_WEIGHTS)
    for request, batched in zip(requests, scorer.score_spans(requests), strict=True):
        (single,) = scorer.compute_scores([request])
        assert np.allclose(batched, single, atol=1e-4)
        group = request.group
        expected = FITTED_WEIGHTS.fuse(*np.array([single.mlm, group.thesaurus, group.embedding]))
        assert single.score == pytest.approx(expected / sum(FITTED_WEIGHTS), abs=1e-5)


def test_gathered_log_probs_equal_plain_mask_predictions(tools, requests):
    log_probs = (
        get_span_scorer(tools.mlm, FITTED_WEIGHTS).predict_masks(requests).mask_scores.log_probs
    )
    assert log_probs.isfinite().sum() > 20
    for request, row in zip(requests, log_probs, strict=True):
        words = (request.group.phrase, *request.group.replacements)
        (plain,) = tools.mlm.predict_masks([MaskQuery(request.before, request.after, words)])
        known = row[: len(words)].isfinite()
        assert torch.allclose(
            row[: len(words)][known], torch.tensor(plain.log_probs)[known], atol=1e-4
        )
