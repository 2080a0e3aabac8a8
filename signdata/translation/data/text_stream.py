"""Plain-text files of any size as shuffled batches, with a few megabytes in memory at a time."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import xxhash

from signdata.errors import SigndataError
from signdata.progress import track

LONGEST_LINE = 1000  # characters, and so fewer tokens than mBART has positions
_BLOCK_BYTES = 1 << 16
_WINDOW_BLOCKS = 64

Line = tuple[str, str]  # language and sentence


@dataclass(frozen=True, slots=True)
class _Block:
    language: str
    offset: int
    size: int
    lines: int


def _sentences(data: bytes) -> list[str]:
    lines = data.decode("utf-8-sig").replace("\r", "\n").split("\n")
    return [line for raw in lines if (line := raw.strip())]


class TextStream:
    """Files are cut into blocks of whole lines, and lines are shuffled within a window of blocks.

    Any batch of any epoch can be read without those before it, so resuming is exact and instant.
    """

    def __init__(self, files: Mapping[str, Path]) -> None:
        self._files = dict(files)
        self._blocks: list[_Block] = []
        self._digest = xxhash.xxh3_64()
        self.too_long = 0
        size = sum(_size(path) for path in files.values())
        with track("Indexing text", size, "bytes") as advance:
            for language, path in files.items():
                for block in self._scan(language, path):
                    self._blocks.append(block)
                    advance(block.size)
        self.digest = self._digest.hexdigest()
        self.sentences = sum(block.lines for block in self._blocks)
        self._order: tuple[list[int], np.ndarray, np.ndarray] | None = None
        self._windows: dict[tuple[int, ...], list[Line]] = {}

    def _scan(self, language: str, path: Path) -> Iterator[_Block]:
        offset = found = 0
        with path.open("rb") as file:
            while data := file.read(_BLOCK_BYTES):
                data += file.readline(_BLOCK_BYTES)
                if not data.endswith(b"\n") and file.peek(1):
                    raise SigndataError(
                        f"{path} has a line of over {_BLOCK_BYTES:,} bytes, near byte {offset:,}. "
                        "Give one sentence a line, with LF or CRLF line ends."
                    )
                try:
                    sentences = _sentences(data)
                except UnicodeDecodeError as error:
                    raise SigndataError(
                        f"{path} is not UTF-8 text (at byte {offset + error.start:,}). "
                        "Unpack it, or save it as UTF-8."
                    ) from None
                if b"\0" in data:
                    raise SigndataError(f"{path} holds NUL bytes. Save it as plain UTF-8 text.")
                kept = sum(len(line) <= LONGEST_LINE for line in sentences)
                self.too_long += len(sentences) - kept
                self._digest.update(data)
                yield _Block(language, offset, len(data), kept)
                offset, found = offset + len(data), found + kept
        if not found:
            raise SigndataError(
                f"{path} has no line of 1 to {LONGEST_LINE:,} characters. Give one sentence a line."
            )

    def _read(self, block: _Block) -> list[Line]:
        with self._files[block.language].open("rb") as file:
            file.seek(block.offset)
            lines = _sentences(file.read(block.size))
        kept = [line for line in lines if len(line) <= LONGEST_LINE]
        if len(kept) != block.lines:
            raise SigndataError(f"{file.name} changed during training. Restore it, and resume.")
        return [(block.language, line) for line in kept]

    def sample(self, sentences: int) -> Iterator[Line]:
        """About this many, from blocks spread evenly over the files."""
        for block in self._blocks[:: max(1, self.sentences // sentences)]:
            yield from self._read(block)

    def lines(self, seed: int, epoch: int, start: int, stop: int) -> list[Line]:
        """The lines at these places in the epoch's order."""
        if self._order is None or self._order[0] != [seed, epoch]:
            order = np.random.default_rng([seed, epoch]).permutation(len(self._blocks))
            counts = np.array([block.lines for block in self._blocks])[order]
            sizes = np.add.reduceat(counts, np.arange(0, len(order), _WINDOW_BLOCKS))
            self._order = [seed, epoch], order, np.concatenate([[0], sizes.cumsum()])
        _, order, firsts = self._order
        lines: list[Line] = []
        while (place := start + len(lines)) < min(stop, self.sentences):
            window = int(np.searchsorted(firsts, place, "right")) - 1
            if (key := (seed, epoch, window)) not in self._windows:
                blocks = order[window * _WINDOW_BLOCKS :][:_WINDOW_BLOCKS]
                read = [line for number in blocks for line in self._read(self._blocks[number])]
                shuffled = np.random.default_rng(key).permutation(len(read))
                self._windows = {key: [read[number] for number in shuffled]}
            lines += self._windows[key][place - firsts[window] : stop - firsts[window]]
        return lines


def _size(path: Path) -> int:
    if not path.is_file():
        raise SigndataError(f"The pretraining text {path} is not a file. Check text.pretrain.")
    return path.stat().st_size
