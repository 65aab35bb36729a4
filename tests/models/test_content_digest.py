import hashlib

import pytest
import tiny

from synba_index.utils.hashing import compute_content_digest


def hash_files(files):
    digests = b"".join(hashlib.sha256(file.read_bytes()).digest() for file in files)
    return hashlib.sha256(digests).hexdigest()


def test_ordinary_model_directory_keeps_stored_digest(tmp_path):
    tiny.save(tiny.model(), tmp_path)
    expected = hash_files(sorted(tmp_path.iterdir()))
    for name in ("README.md", "train.py", "training_args.bin", "merges.txt"):
        (tmp_path / name).write_text("does not affect the output")
    assert compute_content_digest(str(tmp_path)) == expected


@pytest.mark.parametrize(
    "name", ["merges.txt", "spiece.model", "added_tokens.json", "adapter_config.json", "custom.py"]
)
def test_digest_covers_tokenizer_adapter_and_code_files(name, tmp_path):
    (tmp_path / "config.json").write_text('{"auto_map": {}}')
    (tmp_path / name).write_text("1")
    before = compute_content_digest(str(tmp_path))
    (tmp_path / name).write_text("2")
    assert compute_content_digest(str(tmp_path)) != before
    assert before.partition("+")[0] == hash_files([tmp_path / "config.json"])


def test_script_digest_covers_indirect_local_imports(tmp_path):
    script, package = tmp_path / "model.py", tmp_path / "package"
    script.write_text("import os\nfrom package.scoring import model")
    assert compute_content_digest(f"{script}:model") == hash_files([script])
    package.mkdir()
    (package / "scoring.py").write_text("from . import weights")
    (package / "weights.py").write_text("BIAS = 1")
    before = compute_content_digest(f"{script}:model")
    (package / "weights.py").write_text("BIAS = 2")
    assert compute_content_digest(f"{script}:model") != before
