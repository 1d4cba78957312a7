"""Threads that score batches while the caller decodes the next audio."""

import os
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any, Self, TypeVar

import torch
from threadpoolctl import ThreadpoolController

Result = TypeVar("Result")
_MAX_WORKERS = 4  # each holds a batch's activations; further cores help within a batch
_native_pools = cache(ThreadpoolController)

if hasattr(os, "register_at_fork"):
    # OpenMP's threads do not survive a fork, and PyTorch would wait for them for ever.
    os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))


class Workers:
    """Shares out PyTorch's threads. A whole batch for each core beats all cores on one batch."""

    def __enter__(self) -> Self:
        self._threads = torch.get_num_threads()
        self.count = min(self._threads, _MAX_WORKERS)
        self._pool = ThreadPoolExecutor(
            self.count, initializer=torch.set_num_threads, initargs=(self._threads // self.count,)
        )
        # NumPy's own threads would spin on the workers' cores between its small products.
        self._blas = _native_pools().limit(limits=1, user_api="blas")
        self._running: deque[tuple[Future[Any], Callable[[Any], None]]] = deque()
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(cancel_futures=True)
        self._blas.restore_original_limits()
        torch.set_num_threads(self._threads)

    def submit(self, job: Callable[[], Result], collect: Callable[[Result], None]) -> None:
        """Results are collected in order, in the caller's thread, which waits if it gets far ahead."""
        self._running.append((self._pool.submit(job), collect))
        self.wait(leaving=2 * self.count)

    def wait(self, leaving: int = 0) -> None:
        while len(self._running) > leaving:
            future, collect = self._running.popleft()
            collect(future.result())
