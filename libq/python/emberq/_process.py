"""What forks and exits mean for open queues."""

from __future__ import annotations

import os
import sys
import threading

from . import _native


class _Closer(threading.Thread):
    """Closes the queues after the program's threads. A child may have several finalizers, and so
    several of these, which must not wait for each other.
    """

    def run(self) -> None:
        while threads := _threads_to_await():
            threads[0].join()
        _native.before_exit()


def _threads_to_await() -> list[threading.Thread]:
    return [thread for thread in threading.enumerate()
            if thread.is_alive() and not thread.daemon and not isinstance(thread, _Closer)
            and thread is not threading.main_thread()]


def _on_child_exit() -> None:
    if not sys.modules["multiprocessing"].parent_process():
        return
    if _threads_to_await():
        _Closer(daemon=False).start()
    else:
        _native.before_exit()


def _add_finalizer(_: object = None) -> None:
    sys.modules["multiprocessing.util"].Finalize(None, _on_child_exit, exitpriority=-sys.maxsize)


def _expect_child_exit() -> None:
    """A child of multiprocessing ends with os._exit(), which would make it a dead client.

    It runs finalizers before that, but forgets those from before its `run`.
    """
    if "multiprocessing.util" in sys.modules:
        _add_finalizer()
        sys.modules["multiprocessing.util"].register_after_fork(_native, _add_finalizer)


def watch() -> None:
    _expect_child_exit()
    os.register_at_fork(before=_native.before_fork, after_in_child=_native.after_fork)
    os.register_at_fork(after_in_child=_expect_child_exit)
