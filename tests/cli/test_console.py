import logging
import os
import subprocess
import sys

import numba

from equiview.cli.console import progress_bars, say
from equiview.progress import stage


def test_users_text_is_neither_markup_nor_control_codes(capsys):
    say("[bold]é :smile: \x1b[2J\n\u202e\udcff.jpg")
    assert capsys.readouterr().out == "[bold]é :smile: \\x1b[2J\\n\\u202e\\udcff.jpg\n"


def test_stages_warnings_and_the_first_compilation_go_to_standard_error(capsys):
    with progress_bars(), stage("Working", 2) as work:
        logging.getLogger("equiview.anywhere").warning("mind the %s", "[gap]")
        for function in (lambda: 1, lambda: 2):
            work.advance(numba.njit(function)())
    out, err = capsys.readouterr()
    assert out == ""
    assert [line.split()[0] for line in err.splitlines()] == ["Warning:", "Numba", "Working"]
    assert "[gap]" in err


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "equiview", "reconstruct", "--help"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--sparse" in run.stdout
    assert not {line.split()[-1] for line in run.stderr.splitlines()} & {"numpy", "numba", "PIL", "cv2", "torch"}


def test_a_message_erases_the_live_bar_before_it_is_printed():
    script = (
        "from equiview.cli.console import *; from equiview.progress import stage\n"
        "with progress_bars(), stage('Working'): warn('here')"
    )
    terminal = {"TTY_COMPATIBLE": "1", "TERM": "xterm", "NO_COLOR": "1"}
    shown = subprocess.run([sys.executable, "-c", script], env=os.environ | terminal, capture_output=True).stderr
    assert b"Working" in shown.split(b"\x1b[2KWarning: here\n")[1]
