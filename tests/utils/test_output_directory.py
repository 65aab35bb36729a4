import pytest

from synba_index import SynbaError
from synba_index.utils.output_directory import DirectoryRecord, OutputDirectory


class Directory(OutputDirectory):
    record_name = "record.json"
    record_type = DirectoryRecord
    format_version = 1


@pytest.fixture
def directory(tmp_path):
    directory = Directory(tmp_path)
    directory.create_or_resume(DirectoryRecord(settings={"seed": 0, "weights": (1, 2)}))
    return directory


def write_file(directory, name, text):
    with directory.write_file(name) as path:
        path.write_text(text)


def test_resume_compares_stored_settings_and_adds_new_ones(directory):
    settings = {"seed": 0, "weights": (1, 2), "added": 1}
    directory.create_or_resume(DirectoryRecord(settings=settings))
    with pytest.raises(SynbaError, match=r"\(seed, added\)"):
        directory.create_or_resume(DirectoryRecord(settings=settings | {"seed": 1, "added": 2}))


def test_write_file_replaces_only_its_own_content(directory):
    write_file(directory, "table.txt", "first")
    write_file(directory, "table.txt", "second")
    for name in ("table.txt", "notes.txt"):
        (directory.path / name).write_text("the user's")
        with pytest.raises(SynbaError, match="did not write"):
            write_file(directory, name, "third")
        assert not directory.owns(name) and (directory.path / name).read_text() == "the user's"


def test_failed_write_keeps_previous_content(directory):
    write_file(directory, "table.txt", "first")
    with pytest.raises(KeyboardInterrupt), directory.write_file("table.txt") as path:
        path.write_text("second")
        raise KeyboardInterrupt
    assert directory.owns("table.txt") and (directory.path / "table.txt").read_text() == "first"


@pytest.mark.parametrize("content", ["", "[]", '{"format_version": "1"}', '{"name": "mine"}'])
def test_invalid_record_is_refused_and_kept(tmp_path, content):
    (tmp_path / "record.json").write_text(content)
    with pytest.raises(SynbaError, match="not a valid SynBA record"):
        Directory(tmp_path).create_or_resume(DirectoryRecord())
    assert (tmp_path / "record.json").read_text() == content
