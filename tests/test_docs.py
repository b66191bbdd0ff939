"""Every example in the manual runs, and every link leads somewhere."""

import re
import shlex
from pathlib import Path

import pytest

import jaxpoly as jp
from jaxpoly.cli import main

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def read(name):
    return PAGES[name].read_text(encoding="utf-8")


@pytest.mark.parametrize("name", [name for name in PAGES if BLOCK.search(read(name))])
def test_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("SLURM_JOB_ID", raising=False)
    names = {}
    for language, code in BLOCK.findall(read(name)):
        if language == "python":
            exec(compile(code, name, "exec"), names)
        else:
            for line in code.splitlines():
                assert main(shlex.split(line, comments=True)[1:]) == 0


@pytest.mark.parametrize("name", PAGES)
def test_links_resolve(name):
    for target in re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", read(name)):
        assert (PAGES[name].parent / target).exists()


def test_every_page_and_public_name_is_listed():
    assert all(f"docs/{name}" in read("README.md") for name in PAGES.keys() - {"README.md"})
    listed = set(re.findall(r"`(\w+)[`(]", read("api.md")))
    assert set(jp.__all__) - listed == set()
