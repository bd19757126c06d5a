import os
import tempfile
import webbrowser

import pytest

from tests.command import status
from tests.viewer.results import dense_scene


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("result") / "garden"
    dense_scene().save(folder)
    return folder


@pytest.fixture
def opened(tmp_path, monkeypatch):
    """The addresses handed to the browser. Temporary files go to `tmp_path`."""
    addresses = []
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(webbrowser, "open", lambda address: addresses.append(address) or True)
    return addresses


def test_view_opens_a_private_file(folder, opened, tmp_path, capsys):
    assert status("view", folder) == 0
    (page,) = tmp_path.iterdir()
    assert opened == [page.as_uri()]
    assert capsys.readouterr().out == f"{page}\n"
    assert "<title>garden</title>" in page.read_text("utf-8")
    assert os.name != "posix" or page.stat().st_mode & 0o077 == 0


def test_view_removes_only_its_own_old_pages(folder, opened, tmp_path):
    for name in ("equiview-page-old.html", "other.html"):
        (tmp_path / name).touch()
        os.utime(tmp_path / name, (0, 0))
    assert status("view", folder, "--no-browser") == status("view", folder, "--no-browser") == 0
    assert len(list(tmp_path.iterdir())) == 3
    assert (tmp_path / "other.html").exists()
    assert not opened


def test_view_says_when_there_is_no_browser(folder, opened, monkeypatch, capsys):
    monkeypatch.setattr(webbrowser, "open", lambda address: False)
    assert status("view", folder) == 0
    assert "no web browser" in capsys.readouterr().err


def test_view_refuses_what_is_no_result(opened, tmp_path, capsys):
    assert status("view", tmp_path) == 2
    assert "not a result folder" in capsys.readouterr().err
    assert not opened
    assert not list(tmp_path.iterdir())


def test_export_replaces_a_file_only_with_overwrite(folder, tmp_path, capsys):
    command = "export", folder, tmp_path / "[red]scene.glb"
    assert [status(*command), status(*command), status(*command, "--overwrite")] == [0, 2, 0]
    assert capsys.readouterr().out.count("[red]scene.glb") == 2
