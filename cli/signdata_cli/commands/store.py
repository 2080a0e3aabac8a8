"""Commands on a stored data set: filter, verify and relink."""

from pathlib import Path
from typing import Annotated, Any

import typer

from signdata.errors import SigndataError, some_of
from signdata.selection import Selection
from signdata_cli.options import DataSet, Output, with_engine, with_selection
from signdata_cli.output import print_table, say

app = typer.Typer()


@app.command("filter")
@with_selection
@with_engine
def filter_(
    dataset: DataSet,
    output: Output,
    ids_only: Annotated[
        bool, typer.Option("--ids-only", help="Write a file of ids, for use with --ids.")
    ] = False,
    *,
    selection: Selection,
    engine: Any,
) -> None:
    """Copy the selected samples to a data set of their own, or list their ids."""
    import signdata
    from signdata.store.subset import write_subset

    whole = signdata.open(dataset)
    corpus = whole.select(selection)
    if ids_only:
        corpus.save_ids(output)
    else:
        write_subset(corpus, output, engine)
    print_table(["Split", "Samples"], corpus.split_sizes.items())
    say(f"Wrote {len(corpus):,} of {len(whole):,} samples to {output}")


@app.command()
def verify(
    dataset: DataSet,
    workers: Annotated[int | None, typer.Option(min=1, help="Default: all cores.")] = None,
) -> None:
    """Check every stored file against its checksum, and that linked video is unchanged."""
    from rich.filesize import decimal

    from signdata.store.verifying import verify

    result = verify(dataset, workers)
    for stream in result.unfinished:
        say(f"{stream} is unfinished; run its command again to finish it.")
    for stream, rows in result.stale.items():
        say(f"{stream} is stale for {rows:,} samples; run its command again to make them anew.")
    if result.faults:
        print_table(["File", "Fault"], result.faults.items())
        raise SigndataError(
            f"{dataset} is damaged. Restore these files from a copy, or make them again."
        )
    if lost := result.lost_links:
        raise SigndataError(
            f"{len(lost):,} linked videos are missing or changed: {some_of(lost, 2)}. "
            f"If they have moved, run: signdata relink {dataset} NEW_FOLDER. To take them as they "
            "are now, repeat `signdata convert` with --update."
        )
    if wrong := result.mismeasured:
        raise SigndataError(
            f"An earlier signdata stored a wrong length for {len(wrong):,} videos: "
            f"{some_of(wrong, 2)}. Repeat `signdata convert` with --update."
        )
    say(f"{dataset} is intact: {result.files:,} files, {decimal(result.size)}.")


@app.command()
def relink(
    dataset: DataSet,
    folder: Annotated[Path, typer.Argument(help="Where the folder with the video now is.")],
) -> None:
    """Point a data set again to linked video that has moved."""
    from signdata.store.video.relinking import relink

    say(f"Linked {relink(dataset, folder):,} videos to {folder}")
