"""Runs each recipe of docs/cookbook.md, and compares what it prints with the page."""

import re

import pytest

from cli.kit import shell
from support.harness import BUILD, ROOT

PAGE = (ROOT / "docs/cookbook.md").read_text()
RECIPES = dict(section.split("\n", 1) for section in PAGE.split("\n## ")[1:])


@pytest.mark.parametrize("title", RECIPES)
def test_recipe(daemon, title):
    steps = re.findall(r"```sh\n(.*?)```\n\n```text\n(.*?)```", RECIPES[title], re.S)
    assert 0 < len(steps) == RECIPES[title].count("```sh")
    for commands, printed in steps:
        result = shell(daemon, commands + 'for job in $(jobs -p); do wait "$job"; done',
                       env={"PATH": f"{BUILD / 'examples'}:{daemon.env['PATH']}"})

        # As on a terminal, a carriage return starts its line again.
        assert re.sub(r".*\r", "", result.stdout.decode()) == printed
        assert result.stderr == b""
