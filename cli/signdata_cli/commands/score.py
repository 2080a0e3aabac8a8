from pathlib import Path
from typing import Annotated, Any

import typer

from signdata.selection import Selection
from signdata_cli.options import AsJson, with_selection
from signdata_cli.output import print_json
from signdata_cli.scores import print_scores, with_scorer

app = typer.Typer()


@app.command()
@with_selection
@with_scorer
def score(
    hypotheses: Annotated[
        list[Path],
        typer.Argument(
            metavar="HYP...",
            help="A sentence to a line. Each further file is tested against the first.",
        ),
    ],
    references: Annotated[
        list[Path],
        typer.Option("--ref", help="A file of references (repeat for several), or a data set."),
    ],
    scorer: Any,
    selection: Selection,
    against: Annotated[
        str,
        typer.Option(help="In a data set: text, glosses, or all-glosses of the sample's text."),
    ] = "text",
    as_json: AsJson = False,
) -> None:
    """Score translations: BLEU, chrF and more, with intervals and a paired test."""
    from signdata.analysis.scoring import score_files
    from signdata.metrics.results import systems_to_json

    systems = score_files(hypotheses, references, scorer, selection, against)
    if as_json:
        print_json(systems_to_json(systems))
    else:
        print_scores(systems)
