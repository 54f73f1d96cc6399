"""The inline calls are compiled by users' compilers, with their flags."""

import pytest

from install.tools import INCLUDE, run
from support.harness import find_tool

pytestmark = pytest.mark.plain_only

USE = """#include <emberq/emberq.h>
struct pair { int first, second; };
int use(emberq *queue, int got)
{
    return emberq_push_value(queue, (&(struct pair){got, 2}), 0) + emberq_pop_value(queue, &got, 0);
}
"""


@pytest.mark.parametrize("dialect", ["gnu89", "c99", "c++98", "c++20"])
def test_the_inline_calls_trouble_no_program_that_only_includes_the_header(dialect):
    strict = (["-Wold-style-cast", "-Wuseless-cast", "-Wno-unknown-warning-option"]
              if "++" in dialect else ["-Wdeclaration-after-statement"])
    run("cc", "-x", "c++" if "++" in dialect else "c", f"-std={dialect}", "-Wall", "-Wextra",
        "-Wpedantic", "-Wconversion", "-Wcast-qual", "-Werror", *strict, f"-I{INCLUDE}",
        "-fsyntax-only", "-include", "emberq/emberq.h", "/dev/null")


@pytest.mark.parametrize("compiler, flag", [("cc", "-O0"), ("cc", "-Og"), ("cc", "-std=c99"),
                                            ("clang", "-O2")])
def test_a_small_value_compiles_without_a_warning(tmp_path, compiler, flag):
    if not find_tool(compiler):
        pytest.skip(f"needs {compiler}")
    (tmp_path / "use.c").write_text(USE)
    assert run(find_tool(compiler), flag, "-Wall", "-Wextra", f"-I{INCLUDE}", "-c", "use.c",
               cwd=tmp_path) == ""


@pytest.mark.parametrize("name, value, words", [
    ("use.c", "char value[size];", "constant"),
    ("use.cpp", "struct owner { ~owner(); } value;", "trivially copyable"),
])
def test_what_is_no_value_does_not_compile(tmp_path, name, value, words):
    (tmp_path / name).write_text(f"""#include <emberq/emberq.h>
        int use(emberq *q, int size) {{ {value} return emberq_pop_value(q, &value, 0); }}""")
    assert words in run("cc", f"-I{INCLUDE}", "-fsyntax-only", name, cwd=tmp_path, status=1)
