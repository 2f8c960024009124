"""Each page's examples run, in order, in an empty folder; and its links lead somewhere."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("results/README.md")])
SEARCH_PATH = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)
FILE_NAME = re.compile(r"# (\S+\.(?:toml|py|csv))\n")
RUNNABLE = [
    page for page in PAGES if {"sh", "python"} & {kind for kind, _ in BLOCK.findall(page.read_text("utf-8"))}
]


def name_of(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.parametrize("page", RUNNABLE, ids=name_of)
def test_examples_run(page, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    names = {"__name__": "example"}
    for kind, code in BLOCK.findall(page.read_text("utf-8")):
        if named := FILE_NAME.match(code):
            Path(named[1]).write_text(code, "utf-8")
        elif kind == "python":
            exec(compile(code, name_of(page), "exec"), names)
        elif kind == "sh":
            for line in filter(None, code.replace("\\\n", " ").splitlines()):
                run_line(line, command)


def run_line(line, command):
    """Plain statorbench commands run in this process, which saves importing torch for each."""
    words = shlex.split(line, comments=True)
    if words[:1] == ["statorbench"] and not re.search(r"[|<>*$]", line):
        result = command(*words[1:])
        assert result.exit_code == 0, f"{line}\n{result.output}"
    else:
        assert subprocess.run(line, shell=True, env=os.environ | {"PATH": SEARCH_PATH}).returncode == 0, line


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", BLOCK.sub("", page.read_text("utf-8")))
    assert [target for target in targets if not (page.parent / target).exists()] == []
