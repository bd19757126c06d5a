import errno
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from equiview import InputError
from equiview.scene.folder import check_output, new_file, new_result, read_report, write_report


def write(folder, text, overwrite=False, then=lambda: None):
    with new_result(folder, overwrite) as staging:
        (staging / "images").mkdir()
        (staging / "images" / f"{text}.txt").write_text(text)
        then()
        write_report(staging, "scene", {})


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def out(tmp_path):
    write(tmp_path / "out", "old")
    return tmp_path / "out"


def test_overwriting_is_asked_for_and_leaves_nothing_stale(out):
    with pytest.raises(InputError, match="--overwrite"):
        write(out, "new")
    (out / ".DS_Store").touch()
    write(out, "new", overwrite=True)
    assert read_report(out)["files"] == ["images/new.txt"]
    assert {path.name for path in out.parent.rglob("*")} == {"out", "images", "new.txt", "report.json"}


def test_empty_folders_missing_parents_and_links_are_fine(tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "link").symlink_to("empty")
    write(tmp_path / "link", "a")
    write(tmp_path / "deep/er", "a")
    assert (tmp_path / "link").is_symlink()
    assert read_report(tmp_path / "empty") == read_report(tmp_path / "deep/er")


@pytest.mark.skipif(sys.platform == "win32", reason="needs Unix permissions")
def test_what_was_private_stays_private(out):
    (page := out.with_name("page.html")).touch(0o600)
    out.chmod(0o700)
    write(out, "new", overwrite=True)
    with new_file(page, overwrite=True) as draft:
        draft.write_text("new")
    assert [path.stat().st_mode & 0o777 for path in (out, page)] == [0o700, 0o600]


@pytest.mark.parametrize("name", ["splat.ply", "images/mine.jpg", "report.json"])
def test_a_folder_with_anything_foreign_is_never_replaced(out, name):
    (out / name).write_text('{"files": ["images/old.txt"]}')
    before = contents(out.parent)
    with pytest.raises(InputError, match="never replaced"):
        write(out, "new", overwrite=True)
    assert contents(out.parent) == before


def test_a_damaged_report_gives_no_right_to_replace(out):
    (out / "report.json").write_text('{"generator": "equiview 0.1.0", "files": 3}')
    with pytest.raises(InputError, match="never replaced"):
        write(out, "new", overwrite=True)


def test_a_file_that_arrives_during_the_writing_is_safe(out):
    with pytest.raises(InputError, match=r"late\.txt"):
        write(out, "new", overwrite=True, then=(out / "late.txt").touch)
    assert (out / "late.txt").exists()


def test_unusable_places_are_refused_beforehand(out, monkeypatch):
    with pytest.raises(InputError, match="holds the input"):
        check_output(out, True, [out / "images"])
    with pytest.raises(InputError, match="is a file"):
        check_output(out / "report.json", True)
    with pytest.raises(InputError, match="not a folder"):
        check_output(out / "report.json" / "inner")
    monkeypatch.chdir(out)
    with pytest.raises(InputError, match="a folder inside it"):
        check_output(Path(), True)


@pytest.mark.parametrize(
    ("fault", "raised"), [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, "No space"), InputError)]
)
@pytest.mark.parametrize("moment", ["writing", "swapping"])
def test_an_interruption_changes_nothing(out, monkeypatch, fault, raised, moment):
    def fail():
        raise fault

    rename, before = Path.rename, contents(out.parent)
    monkeypatch.setattr(Path, "rename", lambda path, to: fail() if path.suffix == ".new" else rename(path, to))
    with pytest.raises(raised):
        write(out, "new", overwrite=True, then=fail if moment == "writing" else lambda: None)
    assert contents(out.parent) == before


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_kill_leaves_the_earlier_result_whole(out):
    script = (
        "import os, pathlib, sys; from equiview.scene.folder import new_result\n"
        "with new_result(pathlib.Path(sys.argv[1]), True): os.kill(os.getpid(), 9)"
    )
    before = contents(out)
    assert subprocess.run([sys.executable, "-c", script, out]).returncode == -signal.SIGKILL
    assert contents(out) == before
    write(out, "new", overwrite=True)
