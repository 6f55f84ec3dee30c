"""Runs each `$ tcemu ...` example of the manual that needs no files, and compares its output."""

import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
EXAMPLES = [
    example
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    for block in re.findall(r"```console\n(.*?)```", page.read_text(), re.S)
    for example in re.findall(
        r"^\$ (?:tcemu|tools/run) (.*)\n([^$]*)", block.replace("\\\n", ""), re.M
    )
]


def test_there_are_examples():
    assert EXAMPLES


@pytest.mark.parametrize(("command", "output"), EXAMPLES, ids=range(len(EXAMPLES)))
def test_example(tcemu, command, output):
    result = tcemu.ok("", *shlex.split(command))
    assert result.stdout + result.stderr == output
