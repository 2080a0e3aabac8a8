"""What would flatter a score, or spoil training, in a data set and its splits."""

from signdata.analysis.audit.findings import FINDINGS
from signdata.analysis.audit.report import Audit, audit

__all__ = ["FINDINGS", "Audit", "audit"]
