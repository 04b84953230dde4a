"""Threads that never keep the process alive, unlike the standard pool's, so that Ctrl-C ends it."""

import itertools
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from queue import PriorityQueue
from typing import TypeVar

T = TypeVar("T")


class Pool:
    def __init__(self, size: int) -> None:
        self._size = size
        self._queue: PriorityQueue[tuple[int, int, Callable[[], None] | None]] = PriorityQueue()
        self._order = itertools.count()
        self._threads: list[threading.Thread] = []
        self._lock = threading.Lock()

    def put(self, work: Callable[[], None], *, urgent: bool = False) -> None:
        """Queue work that raises nothing."""
        self._queue.put((0 if urgent else 1, next(self._order), work))
        with self._lock:
            if len(self._threads) < self._size:
                thread = threading.Thread(target=self._serve, name="rollout", daemon=True)
                thread.start()
                self._threads.append(thread)

    def submit(self, work: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()

        def settle() -> None:
            try:
                future.set_result(work())
            except Exception as error:
                future.set_exception(error)

        self.put(settle)
        return future

    def drain(self, patience: float) -> None:
        """End the threads once the queue is empty, and wait for that at most `patience` seconds."""
        with self._lock:
            self._size = 0
        for _ in self._threads:
            self._queue.put((2, next(self._order), None))
        deadline = time.monotonic() + patience
        for thread in self._threads:
            thread.join(max(0.0, deadline - time.monotonic()))

    def _serve(self) -> None:
        while work := self._queue.get()[2]:
            work()
