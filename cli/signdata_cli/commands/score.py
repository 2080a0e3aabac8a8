from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from signdata.selection import Selection
from signdata_cli.options import AsJson, with_selection
from signdata_cli.output import print_json
from signdata_cli.scores import print_scores, with_scorer

app = typer.Typer()


class _IdsIn(StrEnum):
    HYP = "hyp"
    REF = "ref"
    BOTH = "both"
    NONE = "none"


class _Order(StrEnum):
    LISTED = "listed"
    STORED = "stored"
    ID = "id"


@app.command()
@with_selection
@with_scorer
def score(
    hypotheses: Annotated[
        list[Path],
        typer.Argument(
            metavar="HYP...",
            help="A sentence to a line, with or without ids. "
            "Each further file is tested against the first.",
        ),
    ],
    references: Annotated[
        list[Path],
        typer.Option("--ref", help="A file of references (repeat for several), or a data set."),
    ],
    scorer: Any,
    selection: Selection,
    against: Annotated[
        str | None,
        typer.Option(
            help="In a data set: text, glosses or tiers; all-glosses or all-tiers for those of "
            "every sample with the same text. Default: what the metric and the output call for."
        ),
    ] = None,
    ids_in: Annotated[
        _IdsIn | None, typer.Option(help="Which files have ids, where that is in doubt.")
    ] = None,
    order: Annotated[
        _Order | None,
        typer.Option(
            help="Of lines without ids: listed (as in --ids or --split-file), stored (as the "
            "references), or sorted by id."
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Score translation or recognition: BLEU, WER, SignBLEU and more, with a paired test."""
    from signdata.analysis.scoring import score_files
    from signdata.metrics.results import systems_to_json

    settings: dict[str, Any] = {"ids_in": ids_in and ids_in.value, "order": order and order.value}
    systems = score_files(hypotheses, references, scorer, selection, against, **settings)
    if as_json:
        print_json(systems_to_json(systems))
    else:
        print_scores(systems)
