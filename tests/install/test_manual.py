"""The man pages are complete, and the manual's prototypes, programs and scripts are right."""

import re

import pytest

from install.tools import INCLUDE, code_blocks, exported_calls, make, run
from support.harness import LINK_EMBERQ, ROOT

pytestmark = pytest.mark.plain_only

DOCS = ROOT / "docs"
CALL_PAGES = sorted((DOCS / "library").glob("*.md"))
EXAMPLE_PAGES = [page for page in [DOCS / "library.md", *CALL_PAGES]
                 if "\n## Example\n" in page.read_text()]
STRICT = ("-std=c11", "-Wall", "-Wextra", "-Wpedantic", "-Werror", f"-I{INCLUDE}")

# Defined in public headers only as the bodies of other calls.
HELPERS = {"emberq_add_among"}


def public_calls():
    """Those of the library, the inline ones and the macros, and the small portable runtime."""
    inline = r"^(?:EMBERQ_INLINE|EMBERQ_CONSTANT|static inline|#define) [^(\n]*?\b(emberq_\w+)\("
    text = "".join(header.read_text() for header in (INCLUDE / "emberq").glob("*.h"))
    runtime = (INCLUDE / "emberq" / "detail" / "runtime_host.h").read_text()
    return (exported_calls("*.h") | set(re.findall(inline, text + runtime, re.M))) - HELPERS


@pytest.fixture(scope="module")
def man(tmp_path_factory):
    stage = tmp_path_factory.mktemp("stage")
    make("install", f"DESTDIR={stage}", "PREFIX=/usr")
    return stage / "usr" / "share" / "man"


def test_every_public_call_has_an_entry_and_no_entry_is_stale(man):
    entries = {page.stem for page in man.glob("man3/*.3")}
    assert entries == public_calls() | {"libemberq", "emberq_gpu", "emberq_fifo",
                                        "emberq_log", "emberq_primitives", "embq",
                                        "EMBERQ_CHECK", "EMBERQ_LOG",
                                        "EMBERQ_KERNEL", "EMBERQ_LAUNCH", "EMBERQ_LOAD"}
    for call in public_calls():
        assert len(re.findall(rf"{call}\b", (man / "man3" / f"{call}.3").read_text())) >= 2, call


def test_pages_render_cleanly(man):
    pages = [page for page in man.glob("*/*") if not page.is_symlink()]
    assert {"emberq.1", "emberq.7", "emberqd.8"} <= {page.name for page in pages}
    run("lexgrog", *pages)
    for page in pages:
        assert run("groff", "-k", "-man", "-Tutf8", "-ww", "-z", page) == "", page.name
        assert not re.search(r"```|\]\(\S+\.md|\| \\-\\-\\-", page.read_text()), page.name
        for name, section in re.findall(r"\\fB([\w\\-]+)\\f[RP]\((\d)\)", page.read_text()):
            name = name.replace("\\", "")
            assert (man / f"man{section}" / f"{name}.{section}").exists(), page.name


@pytest.mark.parametrize("page", CALL_PAGES, ids=lambda page: page.stem)
def test_a_page_has_the_true_prototypes_and_its_concurrency(page, tmp_path):
    (tmp_path / "synopsis.c").write_text(code_blocks(page, "c")[0])
    run("cc", "-Werror", f"-I{INCLUDE}", "-fsyntax-only", tmp_path / "synopsis.c")
    assert "\n## Concurrency and progress\n" in page.read_text()
    assert f"(library/{page.name})" in (DOCS / "library.md").read_text()


@pytest.mark.parametrize("page", EXAMPLE_PAGES, ids=lambda page: page.stem)
def test_an_example_prints_what_its_page_says(page, daemon, tmp_path):
    (tmp_path / "example.c").write_text(code_blocks(page, "c")[-1])
    run("cc", *STRICT, "-o", "example", "example.c", *LINK_EMBERQ, cwd=tmp_path)
    promised = re.search(r"It prints:\n\n```\n(.*?)```", page.read_text(), re.S)[1]
    assert daemon.run(tmp_path / "example").stdout.decode() == promised


def test_the_batch_job_runs_and_leaves_nothing(make_daemon):
    [job] = [block for block in code_blocks(DOCS / "install.md", "sh") if "job.sh" in block]
    place = make_daemon()
    job = job.replace("emberq run", f"emberq run --dir {place.home}")
    assert place.run("sh", "-ec", job, cwd=place.home).stdout == b"1\n2\n3\n"
    assert [path.name for path in place.home.iterdir()] == ["job.sh"]


def test_every_acquire_and_release_has_a_label_from_the_design():
    """The back ends and sync.h only define them. A label may stand on the statement's next line."""
    orders = (DOCS / "design.md").read_text().split("## Memory order")[1]
    labels = set(re.findall(r"^(?:\| )?`(\w+)` (?:\||is)", orders, re.M))
    ordered = re.compile(r"\b(load_acquire|store_release|fence_(acquire|full)|emberq_raw_acquire)\("
                         r"|\b(EMBERQ|__ATOMIC)_(ACQUIRE|RELEASE|ACQ_REL)\b")
    defining = {"sync.h", "platform.h", "atomic.h", "amd.h", "nvidia.h", "host.h", "host_fence.h"}
    used = set()
    for path in [*(ROOT / "libq").rglob("*.[ch]"), *(ROOT / "daemon").glob("*.[ch]")]:
        lines = path.read_text().splitlines()
        used |= set(re.findall(r" \[([a-z]+)\]", "\n".join(lines)))
        for number, line in enumerate(lines):
            statement = line if ";" in line else "".join(lines[number:number + 2])
            if ordered.search(line) and path.name not in defining:
                assert re.search(r"/\* \[[a-z]+\]", statement), f"{path}:{number + 1}"
    assert used == labels
