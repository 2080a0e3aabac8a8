"""The one scorer behind `score`, `evaluate` and validation during training."""

import logging
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any, Self, get_args

import numpy as np
from sacrebleu.metrics.chrf import CHRF

from signdata.errors import SigndataError, UsageError
from signdata.extras import require
from signdata.metrics.conventions import CHANNEL_MAPS, GLOSS_CLEANUPS
from signdata.metrics.measures import MEASURES, ROUGE_BETA, STATISTICS, Floats, Rows, bleu, chrf
from signdata.metrics.results import DataSignature, Scores
from signdata.metrics.signbleu import (
    TEMPORAL_ORDERS,
    ChannelMap,
    Signing,
    digest_of,
    signbleu_statistics,
)
from signdata.metrics.tally import Tally
from signdata.metrics.text import (
    FinalStop,
    Tokeniser,
    are_single_signs,
    choose_tokeniser,
    lack_spaces,
    prepare,
    sacrebleu_bleu,
    unequal_stops,
    word_splitter,
)
from signdata.text import words

log = logging.getLogger(__name__)

Tiers = Signing | Mapping[str, Sequence[Any]]
Sentences = Sequence[str | Tiers]
References = Sequence[str | Tiers | Sequence[str | Tiers | None]]

METRICS = (*STATISTICS, "signbleu", "bleurt")
TRANSLATION_METRICS = ("bleu", "chrf", "rouge_l")
BLEURT_20 = "lucadiliello/BLEURT-20"
_MOST_RESAMPLES = 1_000_000  # all are held in memory, at about 1 kB each
_ROWS_AT_ONCE = 256  # keeps the n-gram tables in the processor's cache


@dataclass(frozen=True)
class Scorer:
    """A choice of metrics and their settings, which scores hypotheses against references.

    For `signbleu`, a sentence is a mapping from each tier's name to its annotations. For every
    other metric it is a string.

    Attributes:
        metrics: Any of `bleu`, `chrf`, `rouge_l`, `wer`, `exact` and `bleurt`, or `signbleu` alone.
            By default the first three, after `exact` if the references are single signs.
        language: The ISO code of the references' language, which chooses the tokeniser.
        tokenize: `13a`, `char`, `ko-mecab`, `intl`, `zh` or `none`. By default it follows
            `language`, or else the references' script.
        lowercase: Whether to ignore case.
        final_stop: `add` or `remove` PHOENIX's final ` .` on both sides, or `keep` the text as it
            is. None keeps it too, and warns if only one side has the stop.
        resamples: Bootstrap resamples for intervals and paired tests. 0 leaves those out.
        seed: The seed of the resamples.
        bleurt: BLEURT's checkpoint, as a folder or a name on the Hugging Face Hub.
        gloss_cleanup: The rules applied before `wer` and `exact`: `phoenix2014t` or `none`.
        channels: For `signbleu`, entries such as `right=dominant,both`, or `niasl2021` for that
            corpus's map. By default each tier is a channel.

    Examples:
        >>> scores = Scorer(("wer",)).score(["RAIN NORTH"], ["RAIN SOUTH"])
        >>> scores["wer"].score
        50.0
    """

    metrics: tuple[str, ...] = ()
    language: str | None = None
    tokenize: Tokeniser | None = None
    lowercase: bool = False
    final_stop: FinalStop | None = None
    resamples: int = 1000
    seed: int = 16
    bleurt: str = BLEURT_20
    gloss_cleanup: str | None = None
    channels: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for metric in self.metrics:
            _check_choice("metric", metric, METRICS)
        if (self.reads_tiers and len(self.metrics) > 1) or (self.channels and not self.reads_tiers):
            raise UsageError(
                "signbleu alone reads tiers and takes --channel. Ask for it by itself."
            )
        _check_choice("gloss clean-up", self.gloss_cleanup or "none", list(GLOSS_CLEANUPS))
        _check_choice("tokeniser", self.tokenize or "13a", get_args(Tokeniser))
        _check_choice("treatment of the final stop", self.final_stop or "keep", get_args(FinalStop))
        if self.resamples < 0 or self.seed < 0:
            raise UsageError("The number of resamples and the seed cannot be negative.")
        if self.resamples > _MOST_RESAMPLES:
            raise UsageError(
                f"Ask for at most {_MOST_RESAMPLES:,} resamples, not {self.resamples:,}."
            )

    @property
    def reads_tiers(self) -> bool:
        return "signbleu" in self.metrics

    def for_glosses_of(self, corpus: str | None) -> Self:
        """This scorer with a corpus's gloss clean-up and channels, where none were chosen.

        Args:
            corpus: The corpus's name, such as `phoenix2014t`.
        """
        cleanup = self.gloss_cleanup or (corpus if corpus in GLOSS_CLEANUPS else None)
        channels = (corpus,) if self.reads_tiers and corpus and corpus in CHANNEL_MAPS else ()
        return replace(self, gloss_cleanup=cleanup, channels=self.channels or channels)

    def score(
        self, hypotheses: Sentences, references: References, data: DataSignature | None = None
    ) -> Scores:
        """Score one system. Hypotheses and references are paired by position.

        Args:
            hypotheses: The system's output, a sentence for each row.
            references: For each row, a sentence or a list of sentences.
            data: Which samples the rows are, for the data signature.
        """
        return self.tally(hypotheses, references).scores(data)

    def compare(
        self,
        systems: Mapping[str, Sentences],
        references: References,
        data: DataSignature | None = None,
    ) -> dict[str, Scores]:
        """Score several systems, and test each against the first by paired bootstrap resampling.

        Args:
            systems: Each system's hypotheses, by its name.
            references: For each row, a sentence or a list of sentences.
            data: Which samples the rows are, for the data signature.

        Returns:
            Each system's scores. Those after the first have a `p_value`.
        """
        tallies = {name: self.tally(hypotheses, references) for name, hypotheses in systems.items()}
        first = next(iter(tallies.values()), None)
        return {
            name: tally.scores(data, baseline=None if tally is first else first)
            for name, tally in tallies.items()
        }

    def tally(self, hypotheses: Sentences, references: References) -> Tally:
        """Count each row's statistics once, so that any subset of the rows can be scored quickly.

        Args:
            hypotheses: The system's output, a sentence for each row.
            references: For each row, a sentence or a list of sentences.
        """
        _check_rows(hypotheses, references)
        rows = [[row] if isinstance(row, str | Signing | Mapping) else row for row in references]
        if self.reads_tiers:
            return self._tally_signing(hypotheses, rows)
        given = [
            [t.strip() for t in map(_text, row) if t and not t.isspace()] or [""] for row in rows
        ]
        if self.metrics:
            return self._tally_text([*map(_text, hypotheses)], given)
        leading = ["exact"] if are_single_signs([row[0] for row in given]) else []
        return replace(self, metrics=(*leading, *TRANSLATION_METRICS)).tally(hypotheses, given)

    def _tally_signing(self, hypotheses: Sentences, rows: Sequence[Sequence[object]]) -> Tally:
        outputs = [
            Signing.of(each or {}, f"Hypothesis {n}") for n, each in enumerate(hypotheses, 1)
        ]
        wanted = [
            [*filter(None, (Signing.of(each or {}, f"Reference {n}") for each in row))]
            or [Signing()]
            for n, row in enumerate(rows, 1)
        ]
        digests = [list(map(digest_of, row)) for row in wanted]
        if self.lowercase:
            outputs = [each.lower() for each in outputs]
            wanted = [[each.lower() for each in row] for row in wanted]
        statistics, channels = signbleu_statistics(outputs, wanted, ChannelMap.parse(self.channels))
        counts = {len(row) for row in wanted}
        signature = f"nrefs:{min(counts) if len(counts) == 1 else 'var'}"
        signature += f"|bs:{self.resamples}|seed:{self.seed}" if self.resamples else ""
        signature += f"|t:{TEMPORAL_ORDERS}|c:2|smooth:none|channels:{channels}"
        signature += "|case:lc" if self.lowercase else ""
        return Tally(
            {"signbleu": statistics}, {"signbleu": signature}, digests, self.resamples, self.seed
        )

    def _tally_text(self, hypotheses: list[str], given: list[list[str]]) -> Tally:
        outputs = [self.prepare(sentence) for sentence in hypotheses]
        wanted = [[self.prepare(sentence) for sentence in row] for row in given]
        if not self.final_stop and (advice := unequal_stops(outputs, [row[0] for row in wanted])):
            log.warning("%s", advice)
        tokeniser = self.tokeniser_for([row[0] for row in wanted])
        split_words = word_splitter(tokeniser)
        split_glosses, recognition = self._recognised_units([row[0] for row in wanted])
        pieces: dict[str, list[Floats]] = {name: [] for name in self.metrics if name in STATISTICS}
        for first in range(0, len(outputs), _ROWS_AT_ONCE):
            chunk = slice(first, first + _ROWS_AT_ONCE)
            rows = Rows(outputs[chunk], wanted[chunk], split_words, split_glosses)
            for metric, tables in pieces.items():
                tables.append(STATISTICS[metric](rows))
        if "bleurt" in self.metrics:  # whole, so that it can batch all sentences by length
            pieces["bleurt"] = [self._bleurt(Rows(outputs, wanted, split_words))]
        composed = all(unicodedata.is_normalized("NFC", text) for text in chain(hypotheses, *given))
        return Tally(
            {metric: np.concatenate(tables) for metric, tables in pieces.items()},
            self._signatures(tokeniser, recognition, {len(row) for row in wanted}, composed),
            # So their digest is the same whether the caller or the scorer lowered them.
            [[text.lower() for text in row] for row in given] if self.lowercase else given,
            self.resamples,
            self.seed,
        )

    def prepare(self, sentence: str) -> str:
        return prepare(sentence, self.lowercase, self.final_stop or "keep")

    def tokeniser_for(self, prepared_references: Sequence[str]) -> Tokeniser:
        return self.tokenize or choose_tokeniser(self.language, prepared_references)

    def _recognised_units(self, references: list[str]) -> tuple[Callable[[str], list[str]], str]:
        """What `wer` and `exact` compare, and how their signatures name it."""
        if self.gloss_cleanup not in (None, "none"):
            clean = GLOSS_CLEANUPS[self.gloss_cleanup or ""]
            # The rules go by case, which has been lowered by now.
            units = (lambda text: clean(_restored(text))) if self.lowercase else clean
            return units, f"tok:none|cleanup:{self.gloss_cleanup}"
        if self.tokenize != "none" and lack_spaces(references):
            return words, "tok:char"
        return str.split, "tok:none"

    @cached_property
    def _bleurt(self) -> Callable[[Rows], Floats]:
        require("train", "torch", "transformers", "sentencepiece")
        from signdata.metrics.bleurt import Bleurt

        return Bleurt(self.bleurt).statistics

    def _signatures(
        self, tokeniser: Tokeniser, recognition: str, counts: set[int], composed: bool
    ) -> dict[str, str]:
        """sacreBLEU's own signatures, with a further field wherever the text was changed first."""
        references = min(counts) if len(counts) == 1 else -1
        by_metric = {}
        for metric, theirs in [
            ("bleu", sacrebleu_bleu(tokeniser, self.lowercase)),
            ("chrf", CHRF(lowercase=self.lowercase)),
        ]:
            vars(theirs)["num_refs"] = references
            if self.resamples:
                vars(theirs).update(n_bootstrap=self.resamples, seed=str(self.seed))
            by_metric[metric] = theirs.get_signature().format()

        fields = dict(field.split(":", 1) for field in by_metric["bleu"].split("|"))
        common = "|".join(
            f"{k}:{fields[k]}" for k in ("nrefs", "bs", "seed", "case") if k in fields
        )
        by_metric["rouge_l"] = f"{common}|tok:{fields['tok']}|beta:{ROUGE_BETA}"
        by_metric["wer"] = by_metric["exact"] = f"{common}|{recognition}"
        by_metric["bleurt"] = f"{common}|model:{self.bleurt}"
        changes = "" if self.final_stop in (None, "keep") else f"|stop:{self.final_stop}"
        changes += "" if composed else "|unicode:nfc"
        return {
            name: by_metric[measure.metric] + changes
            for metric in self.metrics
            for name, measure in MEASURES.items()
            if measure.metric == metric
        }


def sentence_scores(
    hypotheses: Sequence[str], references: References, language: str | None = None
) -> list[dict[str, float]]:
    """Each row's `bleu` and `chrf`, equal to sacreBLEU's `sentence_bleu` and `sentence_chrf`.

    Args:
        hypotheses: The system's output, a sentence for each row.
        references: For each row, a sentence or a list of sentences.
        language: The ISO code of the references' language, which chooses the tokeniser.

    Examples:
        >>> sentence_scores(["it is cold"], ["it is cold"])[0]["chrf"]
        100.0
    """
    scorer = Scorer(("bleu", "chrf"), language)
    statistics = scorer.tally(hypotheses, references).statistics
    rows = zip(statistics["bleu"].tolist(), statistics["chrf"].tolist(), strict=True)
    return [{"bleu": bleu(words, effective_order=True), "chrf": chrf(rest)} for words, rest in rows]


def _check_choice(what: str, value: object, choices: Sequence[str]) -> None:
    if value not in choices:
        raise UsageError(f"{value!r} is no {what}. Choose from {', '.join(choices)}.")


def _restored(lowered: str) -> str:
    """Glosses are upper case, but for their prefixes."""
    return lowered.upper().replace("LOC-", "loc-").replace("CL-", "cl-")


def _text(sentence: object) -> str:
    if not isinstance(sentence, str | None):
        raise UsageError("Only signbleu reads tiers. Give the other metrics sentences as text.")
    return sentence or ""


def _check_rows(hypotheses: Sentences, references: References) -> None:
    if isinstance(hypotheses, str) or isinstance(references, str):
        raise UsageError("Give hypotheses and references as lists of sentences, not as one string.")
    if len(hypotheses) != len(references):
        raise SigndataError(
            f"There are {len(hypotheses):,} hypotheses but references for {len(references):,}. "
            "Give one sentence, or one list of sentences, for each hypothesis."
        )
    if len(hypotheses) == 0:
        raise SigndataError("There is nothing to score: no hypotheses were given.")
