"""A timeout that lasts over several calls."""

from __future__ import annotations

import math
import time
from typing import Optional


class Deadline:
    def __init__(self, timeout: Optional[float]) -> None:
        if timeout is not None and not timeout >= 0:
            raise ValueError("timeout must be None or a number of seconds from 0 up, "
                             f"not {timeout}")
        self._end = math.inf if timeout is None else time.monotonic() + timeout

    def left(self) -> float:
        """In seconds, from 0 up to infinity."""
        return max(self._end - time.monotonic(), 0)
