"""Runs each recipe of docs/cookbook.md, and compares what it prints with the page."""

import re

import pytest

from cli.kit import shell
from python import binding
from support.harness import BUILD, ROOT

PAGE = (ROOT / "docs/cookbook.md").read_text()
RECIPES = dict(section.split("\n", 1) for section in PAGE.split("\n## ")[1:])


# Python cannot load a sanitized library.
@pytest.mark.parametrize("title", [
    pytest.param(title, marks=[pytest.mark.plain_only] if "python3" in text else [])
    for title, text in RECIPES.items()])
def test_recipe(daemon, title):
    steps = re.findall(r"```sh\n(.*?)```\n\n```text\n(.*?)```", RECIPES[title], re.S)
    assert 0 < len(steps) == RECIPES[title].count("```sh")
    path = f"{BUILD / 'examples'}:{daemon.env['PATH']}"
    for commands, printed in steps:
        result = shell(daemon, commands + 'for job in $(jobs -p); do wait "$job"; done',
                       env={**binding.ENV, "PATH": path})

        # As on a terminal, a carriage return starts its line again.
        assert re.sub(r".*\r", "", result.stdout.decode()) == printed
        assert result.stderr == b""
