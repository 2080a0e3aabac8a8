from pathlib import Path
from typing import Annotated, Any

import typer

from signdata.errors import some_of
from signdata.selection import Selection
from signdata_cli.options import AsJson, DataSet, with_engine, with_selection
from signdata_cli.output import notify, print_json, print_table, say

app = typer.Typer()


@app.command()
@with_selection
@with_engine
def split(
    folder: DataSet,
    output: Annotated[
        Path,
        typer.Option("--output", "-o", help="NAME.tsv for the ids alone, or a folder for a copy."),
    ],
    selection: Selection,
    engine: Any,
    by: Annotated[
        list[str] | None,
        typer.Option(
            help="What no two splits may share: text, signer or recording; repeat for several. "
            "Default: text and recording. They never share footage."
        ),
    ] = None,
    validation: Annotated[float, typer.Option(help="Its share of the samples.")] = 0.1,
    test: Annotated[float, typer.Option(help="Its share of the samples.")] = 0.1,
    stratify: Annotated[
        bool, typer.Option("--stratify", help="Give each split a like mix of categories.")
    ] = False,
    seed: Annotated[int, typer.Option(help="The same seed gives the same split.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Make new splits that share no footage and, as asked, no sentence, signer or recording."""
    import signdata
    from signdata.analysis.split import make_splits
    from signdata.analysis.split_output import save_splits

    corpus = signdata.open(folder, selection)
    names = ",".join(by or ()).lower().replace("both", "signer,text").replace("+", ",")
    apart = [name.strip() for name in names.split(",")] if by else None
    splits = make_splits(
        corpus, apart, validation=validation, test=test, stratify=stratify, seed=seed
    )
    save_splits(corpus, splits, output, engine)
    if splits.binding:
        notify(f"A split has under half of its share. {splits.binding}", style="yellow")
    if as_json:
        print_json(splits.to_json())
        return
    total = sum(map(len, splits.ids.values()))
    print_table(
        ["Split", "Samples", "Share", "Signers"],
        [
            [name, len(ids), f"{len(ids) / total:.1%}", some_of(splits.signers[name], 3)]
            for name, ids in splits.ids.items()
        ],
    )
    say(f"No two splits share: {', '.join(splits.apart)}.")
    for reason, ids in splits.left_out.items():
        say(f"Left out {len(ids):,} samples: {reason}.", style="yellow")
    advice = f" Use it in any command with --split-file {output}" if output.is_file() else ""
    say(f"Wrote {output}.{advice}")
