import pytest
from hypothesis import given
from hypothesis import strategies as st

from synba_index.models.batching import BatchLimits, plan_batches, run_with_oom_retry


@given(st.lists(st.integers(1, 90)))
def test_batches_cover_all_sequences_within_token_limit(lengths):
    batches = list(plan_batches(lengths, BatchLimits(max_tokens=100, max_padding=10)))
    assert sorted(row for batch in batches for row in batch) == list(range(len(lengths)))
    assert all(len(batch) * max(lengths[row] for row in batch) <= 100 for batch in batches)


@pytest.mark.parametrize(
    "message",
    [
        "DefaultCPUAllocator: can't allocate memory: you tried to allocate 8 bytes",
        "DefaultCPUAllocator: not enough memory: you tried to allocate 8 bytes.",
        "MPS backend out of memory (MPS allocated: 9.01 GB)",
    ],
)
def test_out_of_memory_message_of_each_platform_splits_batch(message):
    def run(batch):
        if len(batch) > 2:
            raise RuntimeError(message)
        return sum(batch)

    assert run_with_oom_retry(run, [1, 2, 3, 4]) == [([1, 2], 3), ([3, 4], 7)]
