from pathlib import Path
from typing import Annotated

import typer

from signdata.selection import Selection
from signdata_cli.options import AsJson, DataSet, with_selection
from signdata_cli.output import notify, print_json, print_table, say

app = typer.Typer()

_MOST_ROWS = 12


@app.command()
@with_selection
def info(
    folder: DataSet,
    selection: Selection,
    as_json: AsJson = False,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a page with plots to this file.")
    ] = None,
) -> None:
    """Describe a data set: hours, splits, signers, vocabulary, tiers, sizes and terms."""
    import signdata
    from signdata.analysis.summary import summarise
    from signdata.analysis.summary.page import write_summary_page
    from signdata.analysis.summary.tables import headline, remarks, tables

    summary = summarise(signdata.open(folder, selection))
    if html:
        write_summary_page(summary, html)
        notify(f"Wrote {html}")
    if as_json:
        print_json(summary.model_dump(mode="json"))
    if html or as_json:
        return

    about = summary.corpus
    print_table(("", ""), headline(summary).items(), about.title or about.name)
    for table in tables(summary):
        if not table.detail:
            rows = table.rows[:_MOST_ROWS]
            cut = f" ({len(rows)} of {len(table.rows):,})" if rows != table.rows else ""
            print_table(table.columns, rows, table.title + cut, figures=True)
    for line in (*remarks(summary), f"Licence: {about.licence or 'not stated'}", about.homepage):
        if line:
            say(line)
    if about.citation:
        say(f"Cite:\n{about.citation}")
