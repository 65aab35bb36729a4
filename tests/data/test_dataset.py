from importlib import resources

from synba_index.data.dataset import Dataset

CLASSES = ["negative", "positive"]


def test_sample_is_seeded_and_preserves_row_ids():
    def sample_ids(seed):
        return [row.id for row in Dataset(map(str, range(100)), sample=10, seed=seed).iter_rows()]

    assert sample_ids(1) == sample_ids(1) != sample_ids(2) and max(sample_ids(1)) > 50


def test_whole_file_views_ignore_limit():
    dataset = Dataset([(" ", 0), *((f"text {n}", int(n > 20)) for n in range(40))], limit=5)
    dataset.match_labels(CLASSES, {})
    assert dataset.sample_texts == [(f"text {n}",) for n in range(32)]
    assert dataset.get_missing_classes() == [1]
    assert dataset.row_count == 5


def test_unlabelled_row_has_problem():
    dataset = Dataset([("superb", 1), ("what", -1), ("dull", 0)])
    dataset.match_labels(CLASSES, {})
    assert [row.problem for row in dataset.iter_rows()] == [None, "unlabelled", None]


def test_digest_equals_stored_format():
    """Run records of format version 1 hold this digest."""
    dataset = Dataset(str(resources.files("synba_index") / "demo" / "reviews.jsonl"))
    dataset.match_labels(CLASSES, {})
    assert dataset.digest() == "175bc51be5ce6d46e9b0f51dc9ba572294194751380e34e56eb0015def50a4ab"
