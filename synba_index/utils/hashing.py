"""Digests that reveal a changed text, local model directory or Python file."""

import ast
import hashlib
from collections.abc import Iterable
from pathlib import Path

from synba_index.utils.object_loader import FILE_REFERENCE

# Stored digests cover exactly these files, so any other file belongs in `_find_dependencies`.
_MODEL_FILES = ("*.safetensors", "pytorch_model*.bin", "config.json", "tokenizer*.json", "vocab.*")
_TOKENIZER_SOURCE_FILES = ("merges.txt", "*.model", "*.spm", "*.codes", "*.tiktoken", "tekken.json")


def compute_content_digest(name: str) -> str:
    """The SHA-256 of a model directory or of `file.py[:name]`; empty for a hub name.

    If further files affect the output, the result is `DIGEST+DEPENDENCY_DIGEST`. Records of
    format version 1 hold only the part before the `+`.
    """
    path = Path(match["path"] if (match := FILE_REFERENCE.fullmatch(name)) else name)
    if not path.exists():
        return ""
    digest = _hash_files(_find_files(path, _MODEL_FILES) if path.is_dir() else [path])
    dependencies = _find_dependencies(path)
    return f"{digest}+{_hash_files(dependencies)}" if dependencies else digest


def hash_text(text: str) -> str:
    """The SHA-256 of the text, in hexadecimal."""
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()


def hash_file(path: Path) -> str:
    """The SHA-256 of the file's content, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def get_file_stamps(name: str) -> tuple[tuple[str, int, int], ...]:
    """A cache key: the name, size and modification time of each file; empty for a hub name."""
    path = Path(name)
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    return tuple((f.name, f.stat().st_size, f.stat().st_mtime_ns) for f in files if f.is_file())


def _find_dependencies(path: Path) -> list[Path]:
    """The other files that transformers reads from a directory, or that a script imports."""
    if not path.is_dir():
        return _find_local_imports(path.absolute()) if path.suffix == ".py" else []
    configs = _find_files(path, ("config.json", "tokenizer_config.json"))
    config_bytes = b"".join(file.read_bytes() for file in configs)
    patterns = ["adapter_config.json", "adapter_model.bin", "model_head.pkl", "config_setfit.json"]
    if b'"auto_map"' in config_bytes:
        patterns.append("*.py")
    if b'"added_tokens_decoder"' not in config_bytes:
        patterns += ["added_tokens.json", "special_tokens_map.json"]
    if not (path / "tokenizer.json").exists():
        patterns += _TOKENIZER_SOURCE_FILES
    return _find_files(path, patterns)


def _find_local_imports(script: Path) -> list[Path]:
    """The modules under the script's directory that it imports, directly or indirectly."""
    files = [script]
    for file in files:
        try:
            tree = ast.parse(file.read_bytes())
        except SyntaxError:  # `load_object` reports it
            continue
        for node in ast.walk(tree):
            if isinstance(node, ast.Import | ast.ImportFrom):
                level, package = getattr(node, "level", 0), getattr(node, "module", None) or ""
                for alias in node.names:
                    module = file.parents[level - 1] if level else script.parent
                    for part in f"{package}.{alias.name}".strip(".").split("."):
                        module /= part
                        sources = (module.parent / f"{part}.py", module / "__init__.py")
                        files += [f for f in sources if f.is_file() and f not in files]
    return files[1:]


def _find_files(directory: Path, patterns: Iterable[str]) -> list[Path]:
    return sorted(file for pattern in patterns for file in directory.glob(pattern))


def _hash_files(files: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for file in files:
        digest.update(bytes.fromhex(hash_file(file)))
    return digest.hexdigest()
