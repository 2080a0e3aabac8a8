"""Iterators that run on threads of their own, a bounded way ahead of their reader."""

import threading
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from queue import Empty, Queue
from typing import Generic, TypeVar

Item = TypeVar("Item")


class _Producer(Generic[Item]):
    def __init__(self, items: Iterator[Item], most_waiting: int) -> None:
        self._queue: Queue[Item | BaseException | None] = Queue(most_waiting)
        self._stopped = False
        threading.Thread(target=self._produce, args=(items,), daemon=True).start()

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
        while (item := self._queue.get()) is not None:
            if isinstance(item, BaseException):
                raise item
            yield item

    def stop(self) -> None:
        self._stopped = True
        with suppress(Empty):
            while True:
                self._queue.get_nowait()


def prefetch(
    parts: Iterable[Iterator[Item]], threads: int, items_each: int
) -> Generator[Item, None, None]:
    """The items of all parts in order, with up to ``threads`` parts in the making at once."""
    waiting = (_Producer(part, items_each) for part in parts)
    producers: deque[_Producer[Item]] = deque()
    try:
        producers.extend(islice(waiting, threads))
        while producers:
            yield from producers[0]
            producers.popleft()
            producers.extend(islice(waiting, 1))
    finally:
        for producer in producers:
            producer.stop()
