"""Iterators that run on threads of their own, a bounded way ahead of their reader."""

import contextvars
import threading
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from queue import Empty, Queue
from typing import Generic, TypeVar

Item = TypeVar("Item")


class _Producers(Generic[Item]):
    """A thread for each part, all filling one queue."""

    def __init__(self, parts: Sequence[Iterator[Item]], items_each: int) -> None:
        self._queue: Queue[Item | BaseException | None] = Queue(items_each * len(parts))
        self._stopped = False
        self.threads: list[threading.Thread] = []
        for part in parts:
            run = contextvars.copy_context().run  # It tells a part which task it belongs to.
            thread = threading.Thread(target=run, args=(self._produce, part), daemon=True)
            self.threads.append(thread)
            thread.start()

    def _produce(self, items: Iterator[Item]) -> None:
        try:
            for item in items:
                self._queue.put(item)
                if self._stopped:
                    return
            self._queue.put(None)
        except BaseException as error:
            self._queue.put(error)

    def __iter__(self) -> Iterator[Item]:
        for _ in self.threads:
            while (item := self._queue.get()) is not None:
                if isinstance(item, BaseException):
                    raise item
                yield item

    def stop(self) -> None:
        """Each thread puts at most one more item, for which this makes room."""
        self._stopped = True
        with suppress(Empty):
            while True:
                self._queue.get_nowait()


def prefetch(
    parts: Iterable[Iterator[Item]], threads: int, items_each: int
) -> Generator[Item, None, None]:
    """The items of all parts in order, with up to ``threads`` parts in the making at once."""
    waiting = (_Producers([part], items_each) for part in parts)
    started: deque[_Producers[Item]] = deque()
    try:
        started.extend(islice(waiting, threads))
        while started:
            yield from started[0]
            started.popleft()
            started.extend(islice(waiting, 1))
    finally:
        for producers in started:
            producers.stop()


def interleave(parts: Sequence[Iterator[Item]], items_each: int) -> Generator[Item, None, None]:
    """The items of all parts as they are made. No part is still running once this is closed."""
    producers = _Producers(parts, items_each)
    try:
        yield from producers
    finally:
        producers.stop()
        for thread in producers.threads:
            thread.join()
