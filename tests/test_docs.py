"""The manual is true: its examples run, its names exist and its links lead somewhere.

`docs/contributing.md` says how to write an example.
"""

import pkgutil
import re
import shlex
import shutil
import tempfile
import tomllib
import webbrowser
from contextlib import nullcontext, suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import huggingface_hub
import pytest
import typer

import equiview
from equiview import cli
from equiview.capture import limits as photo_limits
from equiview.embedding import limits as point_limits
from equiview.embedding import paper
from equiview.formats.named_arrays import MAX_ENTRIES
from tests.command import status
from tests.doc_inputs import INPUTS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^(?:<!-- test: (.*) -->\n)?```(\w*)\n((?s:.*?))^```$", re.MULTILINE)
PROGRAM = typer.main.get_command(cli.app)

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


class Block(NamedTuple):
    language: str
    source: str
    directive: str

    @property
    def runs(self):
        return self.language in ("sh", "python") and not self.directive.startswith("parse only")

    @property
    def scaled_down(self):
        source = self.source
        for pair in filter(None, self.directive.split(";")):
            written, tested = map(str.strip, pair.split("=>"))
            assert written in source
            source = source.replace(written, tested)
        return source

    @property
    def inputs(self):
        """The generated files that it names, less those that it writes itself."""
        pattern = r"(-o)? ([\w.]+)(?=[/\s])" if self.language == "sh" else r'(save\()?"([\w.]+)[/"]'
        written_first = {name: written for written, name in reversed(re.findall(pattern, self.scaled_down))}
        return [name for name, written in written_first.items() if name in INPUTS and not written]


def read(path):
    return path.read_text(encoding="utf-8")


def blocks(page):
    return [Block(language, source, directive) for directive, language, source in FENCE.findall(read(page))]


def prose(page):
    return FENCE.sub("", read(page))


def commands(source):
    """Each line's words, without comments and leading settings of the environment."""
    lines = (re.sub(r"^(\w+=\S+ +)+", "", line) for line in source.replace("\\\n", " ").splitlines())
    return [words for line in lines if (words := shlex.split(line, comments=True))]


def options_in(text):
    return set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", text))


def options_of(command):
    return {name for each in command.params for name in (*each.opts, *each.secondary_opts) if name.startswith("-")}


def check_command(words):
    """All that can be said of a command without running it."""
    match words:
        case ["equiview", name, *arguments]:
            PROGRAM.commands[name].make_context(name, arguments)
        case ["torchrun" | "accelerate" | "python", *rest] if "-m" in rest:
            check_command(rest[rest.index("-m") + 1 :])
        case ["pip", "install", *rest]:
            extras = {name for group in re.findall(r"\[(.*?)]", " ".join(rest)) for name in group.split(",")}
            assert extras <= tomllib.loads(read(ROOT / "pyproject.toml"))["project"]["optional-dependencies"].keys()
        case ["make", *targets]:
            assert set(targets) <= set(re.findall(r"^(\w+):", read(ROOT / "Makefile"), re.MULTILINE))
        case ["python", script, *arguments]:
            assert options_in(" ".join(arguments)) <= options_in(read(ROOT / script))
        case ["pytest", *arguments]:
            assert all((ROOT / word).exists() for word in arguments if word.startswith("tests"))
        case _:
            pytest.fail(f"no test knows the command {shlex.join(words)}")


def run(block, namespace):
    by_random_weights = "model" in block.source  # Their output is noise, which the photos may rightly contradict.
    if block.language == "python":
        with suppress(equiview.ReconstructionError) if by_random_weights else nullcontext():
            exec(block.scaled_down, namespace)
        return
    for program, *arguments in commands(block.scaled_down):
        if program == "equiview":
            assert status(*arguments) in ((0, 1) if by_random_weights else (0,)), arguments


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    @cache
    def generate(name):
        INPUTS[name](path := tmp_path_factory.mktemp("input") / name)
        return path

    return generate


@pytest.fixture
def desk(tmp_path, monkeypatch, generated):
    """An empty folder to work in, with no browser, no downloads, and tiny weights for the official ones."""

    def cached_weights(repository, file):
        return str(generated("weights") / file) if "Pi3" in repository else None

    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", cached_weights)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda *what: pytest.fail(f"it would download {what}"))
    monkeypatch.setattr(webbrowser, "open", lambda address: True)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(block.runs for block in blocks(page))], ids=lambda page: page.stem
)
def test_the_examples_run(page, desk, generated):
    namespace = {}
    for block in (block for block in blocks(page) if block.runs):
        for name in block.inputs:
            if not (desk / name).exists():
                (shutil.copytree if generated(name).is_dir() else shutil.copy)(generated(name), desk / name)
        run(block, namespace)


@every_page
def test_every_command_and_name_exists(page):
    for block in blocks(page):
        if block.language == "python":
            compile(block.source, page.name, "exec")
        for words in commands(block.source) if block.language == "sh" else ():
            check_command(words)
    spans = re.findall(r"`([^`]+)`", prose(page))
    for line in spans + [line for block in blocks(page) if not block.language for line in block.source.splitlines()]:
        if synopsis := re.match(r"equiview ([a-z]+)(.*)", line, re.DOTALL):
            assert options_in(synopsis[2]) <= options_of(PROGRAM.commands[synopsis[1]]) | {"--help"}
        elif re.match(r"(python benchmarks/|pytest |make |pip install )", line):
            check_command(line.split())
    for name in re.findall(r"(?<![\w/.-])equiview(?:\.\w+)+", read(page)):
        pkgutil.resolve_name(name)


@every_page
def test_links_lead_somewhere(page):
    for target in re.findall(r"]\((?!https?:)(.*?)\)", prose(page)):
        file, _, anchor = target.partition("#")
        path = (page.parent / file).resolve() if file else page
        assert path.exists() and path.is_relative_to(ROOT), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", prose(path), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles], target


def test_the_readme_lists_every_page():
    assert set(re.findall(r"\| \[.*]\(docs/(.*?)\)", read(PAGES[0]))) == {page.name for page in PAGES[2:]}


def test_the_references_are_complete():
    sections = dict(re.findall(r"^## (\w+)\n((?s:.*?))(?=^## |\Z)", read(ROOT / "docs/cli.md"), re.MULTILINE))
    assert sections.keys() == PROGRAM.commands.keys()
    for name, text in sections.items():
        listed = "\n".join(re.findall(r"^\| `.*?` \||^equiview .*", text, re.MULTILINE))
        assert options_in(listed) | {"--output", "-o"} == options_of(PROGRAM.commands[name]) | {"--output", "-o"}, name
    assert set(equiview.__all__) <= set(re.findall(r"\w+", read(ROOT / "docs/api.md")))


def test_the_stated_limits_are_the_real_ones():
    stated = set(re.findall(r"\d[\d,]*\d", read(ROOT / "docs/limits.md")))
    photos = photo_limits.MAX_PHOTOS, photo_limits.MAX_MEGAPIXELS, photo_limits.MIN_SIDE, photo_limits.MAX_VIDEO_MINUTES
    points = point_limits.MAX_VIEWS, point_limits.MAX_POINTS, point_limits.MAX_MATRIX_POINTS, MAX_ENTRIES
    assert {f"{limit:,}" for limit in (*photos, *points, paper.MAX_POINTS, paper.MAX_PAIRS)} <= stated
