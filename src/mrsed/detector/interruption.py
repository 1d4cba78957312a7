"""Turns Ctrl-C into a request to stop, so that a search can keep what it has found."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Interruption:
    """A second Ctrl-C raises KeyboardInterrupt as usual."""

    def __init__(self) -> None:
        self.is_asked = self._is_waiting = False

    def _ask(self, *_: object) -> None:
        at_once, self.is_asked = self.is_asked or self._is_waiting, True
        if at_once:
            raise KeyboardInterrupt

    @contextmanager
    def deferred(self) -> Iterator[None]:
        is_ours = threading.current_thread() is threading.main_thread()
        if is_ours := is_ours and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, self._ask)
        try:
            yield
        finally:
            if is_ours:
                signal.signal(signal.SIGINT, signal.default_int_handler)

    @contextmanager
    def at_once(self) -> Iterator[None]:
        """Let the first Ctrl-C raise too, during a wait that might never end."""
        self._is_waiting = True
        try:
            if self.is_asked:
                raise KeyboardInterrupt
            yield
        finally:
            self._is_waiting = False
