"""Named arrays in one versioned, checksummed HDF5 file."""

import hashlib
import io
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from synba_index.errors import IndexFileError
from synba_index.utils.files import write_atomically

FORMAT_NAME = "synba-index"
FORMAT_VERSION = 1
# Deflate compresses by at most 1,032 to 1, so a larger array has no stored data.
_MAX_COMPRESSION_RATIO = 1100
_REBUILD_HINT = "Copy it again, or delete it and run synba-build-index."

type Arrays = dict[str, np.ndarray]


def pack_lines(lines: Iterable[str]) -> np.ndarray:
    return np.frombuffer("\n".join(lines).encode(), dtype=np.uint8)


def unpack_lines(packed: np.ndarray) -> list[str]:
    return packed.tobytes().decode().split("\n") if len(packed) else []


def write_arrays(path: Path, arrays: Arrays, metadata: Mapping[str, Any]) -> None:
    metadata_json = json.dumps(metadata, sort_keys=True)
    # Assembled in memory, since HDF5 crashes the process when it closes a file on a full disk.
    content = io.BytesIO()
    with h5py.File(content, "w") as file:
        file.attrs["format"] = np.bytes_(FORMAT_NAME)
        file.attrs["version"] = FORMAT_VERSION
        file.attrs["checksum"] = np.bytes_(_compute_checksum(arrays, metadata_json))
        file["metadata"] = pack_lines([metadata_json])
        for name, array in arrays.items():
            # Vectors and neighbour ids compress poorly, and decompression would slow each load.
            if array.ndim == 1 and array.size:
                chunk = (min(array.size, 1 << 17),)
                file.create_dataset(
                    name, data=array, chunks=chunk, shuffle=True, compression="gzip",
                    compression_opts=6,
                )  # fmt: skip
            else:
                file[name] = array
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(content.getbuffer())


def is_index_file(path: Path) -> bool:
    try:
        with h5py.File(path, "r", locking=False) as file:
            return _has_format_name(file)
    except OSError:
        return False


def read_arrays(path: Path) -> tuple[Arrays, dict[str, Any]]:
    """Every array and the metadata, verified. The metadata gains the file's `checksum`."""
    if not path.is_file():
        raise IndexFileError(f"No index at {path}. Check the path, or run synba-build-index.")
    if not h5py.is_hdf5(path):
        raise _create_format_error(path)
    try:
        with h5py.File(path, "r", locking=False) as file:
            _check_version(path, file)
            arrays = {name: _read_dataset(path, file, name) for name in file}
            stored_checksum = bytes(file.attrs["checksum"]).decode()
        metadata_json = arrays.pop("metadata").tobytes().decode()
    except IndexFileError:
        raise
    except (OSError, KeyError, ValueError, RuntimeError, TypeError) as error:
        raise IndexFileError(f"{path} is truncated or corrupt. {_REBUILD_HINT}") from error
    if _compute_checksum(arrays, metadata_json) != stored_checksum:
        raise IndexFileError(f"{path} is corrupt: its checksum does not match. {_REBUILD_HINT}")
    return arrays, {**json.loads(metadata_json), "checksum": stored_checksum}


def _create_format_error(path: Path) -> IndexFileError:
    return IndexFileError(f"{path} is not a SynBA index. Create one with synba-build-index.")


def _has_format_name(file: h5py.File) -> bool:
    return bool(np.array_equal(file.attrs.get("format"), FORMAT_NAME.encode()))


def _check_version(path: Path, file: h5py.File) -> None:
    if not _has_format_name(file):
        raise _create_format_error(path)
    version = int(file.attrs["version"])
    if version > FORMAT_VERSION:
        raise IndexFileError(
            f"{path} has format version {version}, newer than this release reads "
            f"({FORMAT_VERSION}). Upgrade SynBA."
        )


def _read_dataset(path: Path, file: h5py.File, name: str) -> np.ndarray:
    # Links, external storage and virtual data sets would let a file read other local files.
    dataset = file[name] if isinstance(file.get(name, getlink=True), h5py.HardLink) else None
    if not isinstance(dataset, h5py.Dataset) or dataset.external or dataset.is_virtual:
        raise IndexFileError(
            f"{path} links to external data ({name:.40}), which is not allowed. {_REBUILD_HINT}"
        )
    if dataset.dtype.hasobject or dataset.nbytes > path.stat().st_size * _MAX_COMPRESSION_RATIO:
        raise ValueError(f"implausible array {name}")
    return np.asarray(dataset[()])


def _compute_checksum(arrays: Arrays, metadata_json: str) -> str:
    digest = hashlib.sha256(metadata_json.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name}{array.dtype.descr}{array.shape}".encode())
        digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()
