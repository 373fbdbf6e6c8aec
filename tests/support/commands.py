"""Trimtab's commands, as a user runs them."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[2]
TRIMTAB = [str(Path(sys.executable).parent / "trimtab")]
KOPF = [str(Path(sys.executable).parent / "kopf")]


def refusal(command, **variables):
    """The one line with which a command fails. Log lines may come before it."""
    done = subprocess.run(
        command, env=os.environ | variables, capture_output=True, text=True, timeout=60
    )
    assert done.returncode != 0, done.stderr
    return last_words(done.stderr)


def survivors(processes):
    def alive(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    return list(filter(alive, processes))


def last_words(output):
    assert "Traceback" not in output, output
    [line] = [line for line in output.splitlines() if not line.startswith("[")]
    assert line.startswith("trimtab: ")
    return line
