"""Loading the object that a `file.py:name` reference names."""

import re
import runpy
import sys
from pathlib import Path
from typing import Any

from synba_index.errors import SynbaError, get_first_line

FILE_REFERENCE = re.compile(r"(?P<path>.+\.py)(?::(?P<name>\w+))?")


def is_file_reference(name: str) -> bool:
    return FILE_REFERENCE.fullmatch(name) is not None


def load_object(reference: str) -> Any:
    match = FILE_REFERENCE.fullmatch(reference)
    if not match or not match["name"] or not Path(match["path"]).is_file():
        raise SynbaError(
            f"Cannot find {reference}. Write it as file.py:name, of a file that exists."
        )
    path, name = match["path"], match["name"]
    # As in a script, the modules of the file's directory are importable.
    sys.path.insert(0, directory := str(Path(path).absolute().parent))
    try:
        namespace = runpy.run_path(path)
    except SynbaError:
        raise
    except SystemExit as error:
        raise SynbaError(
            f"{path} raised SystemExit({error.code!r}) on import. Move its script code under "
            '`if __name__ == "__main__":`.'
        ) from error
    except Exception as error:
        raise SynbaError(
            f"{path} failed: {type(error).__name__}: {get_first_line(error)}"
        ) from error
    finally:
        sys.path.remove(directory)
    if name not in namespace:
        raise SynbaError(f"{path} defines no {name!r}. Name one of its top-level objects.")
    return namespace[name]
