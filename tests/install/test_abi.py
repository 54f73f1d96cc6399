"""What the libraries export, and that the ABI check has teeth."""

import re

import pytest

from install.tools import INCLUDE, exported_calls, make, run
from support.harness import BUILD, ROOT

pytestmark = pytest.mark.plain_only

BASELINE = ROOT / "libq" / "libemberq.abi"


def defined_symbols(*arguments):
    listing = run("nm", "--defined-only", "--extern-only", *arguments)
    return set(re.findall(r"^\w+ [^A] (\S+)$", listing, re.M))


def test_the_map_lists_exactly_the_calls_of_the_headers():
    listed = re.findall(r"^\s+(\w+);$", (ROOT / "libq" / "libemberq.map").read_text(), re.M)
    assert sorted(listed) == sorted(exported_calls())


def test_the_shared_library_exports_those_with_versions():
    symbols = defined_symbols("--dynamic", BUILD / "lib" / "libemberq.so")
    assert {re.sub(r"@@EMBERQ_[\d.]+$", "@", symbol) for symbol in symbols} == {
        f"{call}@" for call in exported_calls()}


def test_the_static_library_exports_no_more():
    assert defined_symbols(BUILD / "lib" / "libemberq.a") == exported_calls()


def test_the_baseline_has_only_public_types_and_no_path():
    text = BASELINE.read_text()
    headers = "".join(header.read_text() for header in INCLUDE.rglob("*.h"))
    laid_out = set(re.findall(r"<(?:class|union)-decl name='(\w+)' size-in-bits", text))
    assert {"emberq_options", "emberq_gpu", "emberq_stats"} <= laid_out
    assert laid_out <= set(re.findall(r"struct (emberq_\w+) \{", headers))
    assert "='/" not in text


def test_the_check_fails_when_fields_have_moved(tmp_path):
    swap = {"'seals'": "'sealed'", "'sealed'": "'seals'"}
    older = tmp_path / "older.abi"
    older.write_text(re.sub("|".join(swap), lambda name: swap[name[0]], BASELINE.read_text()))
    report = make("abi-check", f"ABI_BASELINE={older}", status=2)
    assert "offset changed" in report and "make abi-baseline" in report
