"""What is known of a log's line as it is compiled: its format, checked, and its call site."""

from __future__ import annotations

import hashlib
import os
import re
import struct
from collections.abc import Callable
from typing import Any, NamedTuple

from ._language import tl

# From detail/log_layout.h.
_INTEGER, _REAL, _TEXT = 1, 2, 3
_MOST_ARGUMENTS = 16
_MOST_TEXT = 255
_FORMAT_BYTES = 400
_FILE_BYTES = 64
_SITE_BYTES = 488

_CONVERSION = re.compile(r"%(?P<style>[-+ #'0]*(?:\*|\d*)(?:\.(?:\*|\d*))?)"
                         r"(?P<length>hh?|ll?|[Ljtz]|)(?P<letter>.?)", re.DOTALL)

_WANTED = {
    **dict.fromkeys("diuoxXc", "an integer"), **dict.fromkeys("fFeEgGaA", "a float"),
    "p": "a pointer", "s": "a constant string",
}


class Site(NamedTuple):
    """What goes into a struct emberq_log_entry, and the key that finds its slot."""

    key: int
    about: int
    text: list[int]


def _words(data: bytes) -> list[int]:
    return [word for word, in struct.iter_unpack("q", data + bytes(-len(data) % 8))]


def _describe(value: Any) -> str:
    if isinstance(value, str):
        return "a constant string"
    return ("a pointer" if value.dtype.is_ptr() else
            "a float" if value.dtype.is_floating() else "an integer")


class Line:
    """A format and its arguments. `words` has those, and then the bytes of the strings."""

    def __init__(self, format: Any, values: list[Any], tensor: Callable[[Any], tl.tensor]) -> None:
        if not isinstance(format, str) or "\0" in format:
            raise TypeError("the format of a log's line must be a constant string with no NUL")
        if len(format.encode()) > _FORMAT_BYTES:
            raise ValueError(f"the format of a log's line can have up to {_FORMAT_BYTES} bytes")
        if len(values) > _MOST_ARGUMENTS:
            raise ValueError(f"a log's line can have up to {_MOST_ARGUMENTS} arguments")
        self.words: list[Any] = []
        self.kinds = 0
        self._values = [value if isinstance(value, str) else tensor(value) for value in values]
        self._strings: list[int] = []
        self._format = _CONVERSION.sub(self._convert, format)
        if len(self.words) < len(values):
            raise TypeError(f"the format takes {len(self.words)} of the {len(values)} arguments")
        self.words += self._strings

    def _take(self, wanted: str, conversion: str) -> Any:
        index = len(self.words)
        if index == len(self._values):
            raise TypeError(f"the format has no argument left for {conversion}")
        value = self._values[index]
        if _describe(value) != wanted:
            raise TypeError(f"{conversion} needs {wanted}, but argument {index + 1} is "
                            f"{_describe(value)}")
        if isinstance(value, str):
            text = value.encode()[:_MOST_TEXT + 1]
            self._strings += _words(text)
            kind, word = _TEXT, len(text)
        else:
            kind, word = _REAL if value.dtype.is_floating() else _INTEGER, value
        self.words.append(word)
        self.kinds |= kind << 2 * index
        return value

    def _convert(self, match: re.Match[str]) -> str:
        """Triton chooses an integer's width by its value, so a format need not name one."""
        style, length, letter = match.groups()
        if match[0] == "%%":
            return match[0]
        if letter not in _WANTED or (length and letter in "csp"):
            raise ValueError(f"a log has no conversion {match[0]!r}")
        for _ in range(style.count("*")):
            self._take("an integer", f"the star of {match[0]}")
        value = self._take(_WANTED[letter], match[0])
        if letter in "diuoxX" and not length:
            if letter in "di" and value.dtype.is_int_unsigned():
                letter = "u"
            length = "ll" if value.dtype.int_bitwidth == 64 else ""
        return f"%{style}{length}{letter}"

    def site(self, file: str, line: int) -> Site:
        rest = b"\0" + self._format.encode() + b"\0\0"
        text = os.fsencode(file)[-min(_FILE_BYTES - 1, _SITE_BYTES - len(rest)):] + rest
        digest = _words(hashlib.sha256(b"%d:%b" % (line, text)).digest())[0]
        return Site(key=digest & ~1 | -1 << 63, about=len(text) << 32 | line, text=_words(text))
