"""The recipes that can run on the CPU, as the GPU kit runs them."""

import os
import subprocess
import sys

import pytest

from support.harness import BUILD, ROOT


@pytest.mark.parametrize("package", ["triton", "torch"])
def test_a_recipe_prints_what_it_should(package):
    result = subprocess.run([ROOT / "tests" / "kit" / "check-recipe", BUILD, "", package],
                            env={**os.environ, f"{package.upper()}_PYTHON": sys.executable},
                            capture_output=True, text=True, timeout=600)
    if result.returncode == 77:
        pytest.skip(result.stdout.strip())
    assert result.returncode == 0, result.stdout + result.stderr
