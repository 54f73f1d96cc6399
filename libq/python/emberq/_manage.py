"""Requests to the daemon."""

from __future__ import annotations

import ctypes
import json
import types
from typing import Any, Optional

from ._library import FRESH, KIND_CALLS, Folder, c_string, check, lib, options_for, unsigned

_free = ctypes.CDLL(None).free


class Stat(types.SimpleNamespace):
    """The fields of `emberq stat --json`. Those that only some queues have are otherwise None."""

    kind: Optional[str] = None
    calls: Optional[int] = None
    inboxes: Optional[int] = None
    record_size: Optional[int] = None
    record_type: Optional[dict[str, Any]] = None
    damage: Optional[str] = None


class Client(types.SimpleNamespace):
    """The same for one of its `clients`."""

    blocking: Optional[str] = None
    blocking_ms: Optional[int] = None
    full_ms: Optional[int] = None


def create(name: str, *, size: Optional[int] = None, max_message: Optional[int] = None,
           mode: Optional[int] = None, group: str | int | None = None,
           producers: Optional[int] = None, calls: bool = False, fresh: bool = False,
           dir: Folder = None) -> None:
    """Creates a queue, as `emberq create` does."""
    options = options_for(dir, (FRESH if fresh else 0) | (KIND_CALLS if calls else 0))
    options.ring_size = unsigned("size", size, 64)
    options.max_message = unsigned("max_message", max_message, 64)
    options.mode = unsigned("mode", mode, 32)
    if options.mode > 0o777:
        raise ValueError(f"mode {mode} is no set of permissions; write it in octal, as 0o660")
    options.producers = unsigned("producers", producers, 32)
    options.group = None if group is None else c_string(str(group))
    check(lib.emberq_create(c_string(name), ctypes.byref(options)))


def delete(name: str, *, dir: Folder = None) -> None:
    """Removes a queue and its messages."""
    check(lib.emberq_delete(c_string(name), ctypes.byref(options_for(dir))))


def ask(request: str, name: str, dir: Folder, **fields: object) -> dict[str, Any]:
    """One request of the control protocol, and its reply."""
    text = json.dumps({"request": request, "name": name, **fields})
    reply = ctypes.c_char_p()
    try:
        check(lib.emberq_control(ctypes.byref(reply), text.encode(),
                                 ctypes.byref(options_for(dir))))
        return dict(json.loads(ctypes.string_at(reply)))
    finally:
        _free(reply)


def stat(name: str, dir: Folder) -> Stat:
    found = Stat(**ask("stat", name, dir)["queue"])
    found.clients = [Client(**client) for client in found.clients]
    return found


def purge(name: str, dir: Folder) -> int:
    dropped = ctypes.c_uint64()
    check(lib.emberq_purge(c_string(name), ctypes.byref(options_for(dir)), ctypes.byref(dropped)))
    return dropped.value


def create_like(name: str, model: Stat, dir: Folder) -> None:
    """A plain one, with the limits, the record type and the access of another queue."""
    settings = {"size": model.size, "max_message": model.max_message}
    if model.record_type:
        settings["record_type"] = model.record_type
    try:
        ask("create", name, dir, mode=model.mode, group=model.gid, **settings)
    except PermissionError:
        # Only a member may give a queue a group. This user's own gets no more than everybody has.
        ask("create", name, dir, mode="0666" if model.mode == "0666" else "0600", **settings)
