"""What a data set holds: as counts, as tables and as a page."""

from signdata.analysis.summary.counts import Summary, summarise

__all__ = ["Summary", "summarise"]
