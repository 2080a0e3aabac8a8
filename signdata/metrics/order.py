"""Lines without ids: which order they are in, going by the words they share with the references.

Output in a wrong order scores as a bad system does. What tells the two apart is that another order
fits it far better. Output that fits no order is scored.
"""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NoReturn

import numpy as np
from numpy.typing import NDArray

from signdata.errors import SigndataError, some_of
from signdata.metrics.files import Sentence, SentenceFile, Wanted
from signdata.metrics.misplaced import is_permutation, misplaced
from signdata.metrics.resemblance import row_fit, spread

log = logging.getLogger(__name__)

Floats = NDArray[np.float64]
Order = Literal["listed", "stored", "id"]

ORDERS: dict[Order, str] = {
    "listed": "the order of the file of ids",
    "stored": "the references' own order",
    "id": "the order of the sorted ids",
}
_ROWS_COMPARED = 300
_EFFORTS = ((_ROWS_COMPARED, 1), (5000, 8))  # rows and random orders; weak output needs the second
_DRAWS_OF_FEW = 200
_FEWEST_ROWS = 30  # for the checks that try many orders, of which one could fit few rows by luck


def fitted(file: SentenceFile, rows: int, source: object) -> list[Sentence]:
    """Exactly `rows` sentences. Blank lines at the end are no rows."""
    if any(file.sentences[rows:]) or len(file.sentences) < rows:
        raise SigndataError(
            f"{file.path} has {len(file.sentences):,} lines, but {source} has {rows:,} rows. They "
            "are compared line by line: remove headings and stray blank lines, and keep an empty "
            "line for each missing sentence."
        )
    return file.sentences[:rows]


def _orders(wanted: Wanted) -> dict[Order, list[int]]:
    """For each order that the lines may be in, the row of each line. The first is expected."""
    orders: dict[Order, list[int]] = {}
    row_of = {name: row for row, name in enumerate(wanted.ids or ())}
    if wanted.listed:
        orders["listed"] = [row_of[name] for name in dict.fromkeys(wanted.listed) if name in row_of]
    orders["stored"] = list(range(len(wanted.references)))
    if row_of:
        orders["id"] = [row_of[name] for name in sorted(row_of)]
    return {name: rows for name, rows in orders.items() if len(rows) == len(wanted.references)}


def by_position(file: SentenceFile, wanted: Wanted, order: Order | None) -> list[Sentence]:
    """Each row's line. With `order`, the file is taken to be in that order, unchecked."""
    lines, orders = fitted(file, len(wanted.references), wanted.source), _orders(wanted)
    if order is None:
        order = _best_order(file, lines, wanted, orders)
        _check_order(file, lines, wanted, order, orders[order])
    elif order not in orders:
        raise SigndataError(f"{wanted.source} has no --order {order}. It has {some_of(orders)}.")
    return [lines[line] for line in np.argsort(orders[order]).tolist()]


def _best_order(
    file: SentenceFile, lines: list[Sentence], wanted: Wanted, orders: Mapping[Order, list[int]]
) -> Order:
    fits = {name: fit(lines, rows, wanted) for name, rows in orders.items()}
    expected, best = next(iter(orders)), max(fits, key=lambda name: fits[name].mean())
    if not _clearly_better(fits[best], fits[expected]):
        best = expected
    elif best == "id":
        raise SigndataError(
            f"{file.path} has no ids, and its lines fit {ORDERS[best]} far better than "
            f"{ORDERS[expected]}, in which {wanted.source} is read. Write each line as the id, a "
            f"tab and the sentence{', or give --order id' * (not wanted.for_raters)}."
        )
    if "listed" in orders and orders["listed"] != orders["stored"]:
        log.info("The lines of %s are taken in %s.", file.path, ORDERS[best])
    return best


def _check_order(
    file: SentenceFile, lines: list[Sentence], wanted: Wanted, order: Order, rows: list[int]
) -> None:
    def refuse(finding: str) -> NoReturn:
        option = "" if wanted.for_raters else f" --order {order} scores them as they stand."
        raise SigndataError(
            f"The lines of {file.path} {finding}. Write each line as the id, a tab and the "
            f"sentence, or put them in the references' order.{option}"
        )

    own, compared = fit(lines, rows, wanted), spread(len(lines), _ROWS_COMPARED)
    for step, side in [(1, "after"), (-1, "before")]:
        moved = fit(lines, np.roll(rows, -step).tolist(), wanted)
        for part in _stretches(len(own)):
            if _far_better(moved[part], own[part]):
                refuse(
                    f"have slipped: from {compared[part[0]] + 1:,} to {compared[part[-1]] + 1:,}, "
                    f"they fit the row {side} their own far better, so one is missing or too many"
                )
    if len(lines) >= _FEWEST_ROWS:
        for name, other in _mistaken_orders(rows, wanted):
            if _far_better(fit(lines, other, wanted), own):
                refuse(f"fit {wanted.source} far better in another order, {name}")

    references = [wanted.references[row] for row in rows]
    if finding := misplaced(lines, references):
        refuse(finding)

    if _beats_chance(lines, rows, wanted):
        return
    if is_permutation(lines, references):
        refuse(f"are the sentences of {wanted.source}, but in another order")
    # No system could prove its order on two short plain files.
    if len({*map(str, lines)}) > 1 and (wanted.ids or len(lines) >= _FEWEST_ROWS):
        if wanted.for_raters:
            refuse(f"have no ids, and fit {wanted.source} no better than in a random order")
        log.warning(
            "The lines of %s fit their references no better than other rows. Unless the system is "
            "that weak, they are in another order: give each its id.",
            file.path,
        )


def _beats_chance(lines: Sequence[Sentence], rows: Sequence[int], wanted: Wanted) -> bool:
    """Whether this order fits far better than random ones. Of few rows, none may fit better."""
    rng, few = np.random.default_rng(0), len(rows) < _FEWEST_ROWS

    def against_chance(most: int, draws: int) -> tuple[Floats, Floats]:
        orders = (rng.permutation(rows).tolist() for _ in range(draws))
        drawn = [fit(lines, each, wanted, most) for each in orders]
        return fit(lines, rows, wanted, most), np.array(drawn)

    if few:
        own, chance = against_chance(_ROWS_COMPARED, _DRAWS_OF_FEW)
        gains = own.mean() - chance.mean(axis=1)
        return bool(gains.min() > -1e-9 and gains.max() > 1e-9)
    for most, draws in _EFFORTS:
        own, chance = against_chance(most, draws)
        if _clearly_better(own, chance.mean(axis=0)):
            return True
    return False


def _stretches(count: int) -> Iterator[NDArray[np.intp]]:
    """The whole, its halves, its quarters and so on."""
    parts = 1
    while count >= parts * _FEWEST_ROWS:
        yield from np.array_split(np.arange(count), parts)
        parts *= 2


def _mistaken_orders(rows: list[int], wanted: Wanted) -> Iterator[tuple[str, list[int]]]:
    """The orders that tools often write, beside those that --order names."""
    yield "reversed", rows[::-1]
    for gpus in (2, 3, 4, 8):
        shares = [row for first in range(gpus) for row in rows[first::gpus]]
        yield f"as the shares of {gpus} GPUs, one after the other", shares
    if ids := wanted.ids:
        padded = [re.sub(r"\d+", lambda number: number[0].zfill(20), name) for name in ids]
        yield "sorted by the numbers in the ids", sorted(rows, key=padded.__getitem__)


def fit(
    lines: Sequence[Sentence], rows: Sequence[int], wanted: Wanted, most: int = _ROWS_COMPARED
) -> Floats:
    """For some lines from all over, the share of words in common with that row's references."""
    compared = spread(len(lines), most)
    return np.array([row_fit(lines[line], wanted.references[rows[line]]) for line in compared])


def _far_better(one: Floats, other: Floats) -> bool:
    """By five standard errors, with Student's allowance for few rows."""
    return _clearly_better(one, other, errors=5 + 32 / len(one))


def _clearly_better(one: Floats, other: Floats, errors: float = 4) -> bool:
    """By that many standard errors."""
    gains = (one - other)[one != other]
    if len(gains) < 2 or gains.mean() <= 0:
        return False
    if len(gains) < 10:  # Too few for a test: only next to perfect output counts.
        return bool(one.mean() > 0.9 and len(one) > 2 and gains.min() > 0)
    return bool(gains.mean() > errors * gains.std(ddof=1) / len(gains) ** 0.5)
