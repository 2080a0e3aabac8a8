"""A summary as one HTML file. Its plots are plain elements, so it needs no script or library."""

from html import escape
from pathlib import Path

from signdata.analysis.summary.counts import Histogram, Summary
from signdata.analysis.summary.tables import Cell, SummaryTable, headline, remarks, tables
from signdata.display import write_figures_page
from signdata.errors import counted


def write_summary_page(summary: Summary, out: str | Path) -> None:
    about = summary.corpus
    terms = {"Licence": about.licence, "Home page": about.homepage, "Citation": about.citation}
    stated = "".join(
        f"<dt>{name}</dt><dd><pre>{escape(text)}</pre></dd>" for name, text in terms.items() if text
    )
    parts = [
        _histogram(summary.durations, summary.samples) if summary.durations else "",
        f'<div class="tables">{"".join(map(_table, tables(summary)))}</div>',
        stated and f'<section class="card"><h2>Terms</h2><dl>{stated}</dl></section>',
    ]
    title, remark = about.title or about.name, " ".join(remarks(summary))
    write_figures_page(out, title, headline(summary), "\n".join(parts), remark)


def _histogram(histogram: Histogram, samples: int) -> str:
    step, counts, longest = histogram.step, histogram.counts, histogram.longest
    tail = len(counts) - 1 if longest >= len(counts) * step else None
    columns = []
    for number, count in enumerate(counts):
        start = f"{number * step:g}"
        until = longest if number == tail else (number + 1) * step
        title = f"{start} to {until:.4g} s: {counted(count, 'sample')}"
        kind, label = (' class="tail"', f"{start}+") if number == tail else ("", start)
        columns.append(
            f'<li{kind} title="{title}" aria-label="{title}">'
            f"<span>{f'{count:,}' if count else ''}</span>"
            f'<i style="--share: {count / max(counts):.4f}"></i><b>{label}</b></li>'
        )
    notes = [f"The longest lasts {longest:,.2f} s."]
    if tail:
        notes.append(f"The striped bar holds all from {tail * step:g} s up.")
    if (known := sum(counts)) < samples:
        notes.append(f"The duration is known for only {counted(known, 'sample')}.")
    return (
        '<section class="card"><h2>Samples by duration, in seconds</h2>'
        f'<ol class="histogram">{"".join(columns)}</ol>'
        f'<p class="quiet">{" ".join(notes)}</p></section>'
    )


def _table(table: SummaryTable) -> str:
    """The first number of each row is also drawn as a bar."""
    counts = [row[1] if isinstance(row[1], int | float) else 0 for row in table.rows]
    most = max(counts) or 1
    head = [f'<th scope="col">{column}</th>' for column in table.columns]
    rows = "".join(
        f'<tr><th scope="row">{escape(str(name))}</th>'
        f'<td class="bar"><i style="--share: {count / most:.4f}"></i></td>'
        f"{''.join(f'<td>{_number(cell)}</td>' for cell in cells)}</tr>"
        for (name, *cells), count in zip(table.rows, counts, strict=True)
    )
    return (
        f'<section class="card"><h2>{table.title}</h2><table><thead><tr>{head[0]}<td></td>'
        f"{''.join(head[1:])}</tr></thead><tbody>{rows}</tbody></table></section>"
    )


def _number(cell: Cell) -> str:
    if cell is None or isinstance(cell, str):
        return escape(cell or "")
    return format(cell, ",.2f" if isinstance(cell, float) else ",")
