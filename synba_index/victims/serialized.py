"""Models that are stored as pickles: joblib files and SetFit checkpoints."""

from pathlib import Path
from typing import Any

from synba_index.errors import SynbaError, get_first_line
from synba_index.models.loading import choose_device, translate_load_errors
from synba_index.utils.files import read_json, write_json
from synba_index.victims.encoder_head import EncoderWithHead

PICKLE_SUFFIXES = (".joblib", ".pkl", ".pickle")
SETFIT_HEAD_FILE = "model_head.pkl"
_SETFIT_CONFIG_FILE = "config_setfit.json"


def load_pickle(path: Path, trust_remote_code: bool) -> Any:
    if not path.is_file():
        raise SynbaError(f"There is no file {path}. Check the path.")
    if not trust_remote_code:
        raise SynbaError(
            f"Loading {path} runs code that the file holds. If you trust it, pass "
            "--trust-remote-code."
        )
    import joblib

    try:
        return joblib.load(path)
    except (Exception, SystemExit) as error:  # Unpickling can raise anything.
        raise SynbaError(
            f"Cannot load {path} ({type(error).__name__}: {get_first_line(error)}). Install the "
            "packages that saved it, or load it in a Python file and give file.py:name."
        ) from error


def find_model_file(name: str, file_name: str) -> Path | None:
    """A file of a local directory or of a hub repository, if it has one."""
    if Path(name).is_dir():
        return path if (path := Path(name, file_name)).is_file() else None
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError

    try:
        return Path(str(hf_hub_download(name, file_name)))
    except EntryNotFoundError, HfHubHTTPError:
        return None


def is_setfit_model(name: str) -> bool:
    with translate_load_errors(name):
        return find_model_file(name, SETFIT_HEAD_FILE) is not None


def save_setfit(model: EncoderWithHead, directory: Path) -> None:
    import joblib

    model.encoder.save(str(directory), create_model_card=False)
    joblib.dump(model.head, directory / SETFIT_HEAD_FILE)
    config = {"labels": model.labels, "normalize_embeddings": model.normalize_embeddings}
    write_json(directory / _SETFIT_CONFIG_FILE, config)


def load_setfit(
    name: str, head_path: Path, device: str | None, trust_remote_code: bool
) -> EncoderWithHead:
    head = load_pickle(head_path, trust_remote_code)
    from sentence_transformers import SentenceTransformer

    with translate_load_errors(name):
        config_path = find_model_file(name, _SETFIT_CONFIG_FILE)
        config = read_json(config_path) if config_path else {}
        encoder = SentenceTransformer(
            name, device=str(choose_device(device)), trust_remote_code=trust_remote_code
        )
    return EncoderWithHead(
        encoder, head, config.get("labels"), bool(config.get("normalize_embeddings"))
    )
