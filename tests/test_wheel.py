"""What `pip install` gives to someone who has no checkout."""

import ast
import re
import shutil
import subprocess
import sys
from importlib.metadata import PathDistribution, packages_distributions
from pathlib import Path
from zipfile import Path as ZipPath
from zipfile import ZipFile

import pytest

ROOT = Path(__file__).parents[1]
NEURAL = ("equiview/pi3/", "equiview/training/")


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("source")
    shutil.copytree(ROOT / "src/equiview", folder / "src/equiview", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder)
    return folder


@pytest.fixture(scope="module")
def wheel(source):
    build = "from setuptools import build_meta; build_meta.build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)
    with ZipFile(next((source / "dist").iterdir())) as archive:
        yield archive


@pytest.fixture(scope="module")
def distribution(wheel):
    return PathDistribution(next(path for path in ZipPath(wheel).iterdir() if path.name.endswith(".dist-info")))


def project(name):
    return re.match(r"[\w-]+", name)[0].lower().replace("_", "-")


def test_it_holds_the_whole_package_and_the_command(source, wheel, distribution):
    files = {path.relative_to(source / "src").as_posix() for path in (source / "src/equiview").rglob("*.*")}
    assert {name for name in wheel.namelist() if ".dist-info/" not in name and not name.endswith("/")} == files
    assert [(entry.name, entry.value) for entry in distribution.entry_points] == [("equiview", "equiview.cli:main")]


def test_it_requires_all_that_it_imports_and_torch_only_for_the_networks(wheel, distribution):
    plain = {project(line) for line in distribution.requires if "extra" not in line}
    neural = plain | {project(line) for line in distribution.requires if '"neural"' in line}
    assert "torch" in neural - plain
    homes = packages_distributions()
    for name in (name for name in wheel.namelist() if name.endswith(".py")):
        nodes = list(ast.walk(ast.parse(wheel.read(name))))
        modules = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
        modules += [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
        for package in {module.partition(".")[0] for module in modules} - {"equiview", *sys.stdlib_module_names}:
            assert set(map(project, homes[package])) & (neural if name.startswith(NEURAL) else plain), (name, package)
