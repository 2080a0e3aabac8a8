"""A system's scores on a data set: overall, by group, and beside a system that sees nothing."""

from signdata.analysis.evaluation.translations import Evaluation, evaluate_translations

__all__ = ["Evaluation", "evaluate_translations"]
