"""Scores on the validation split, always of searched output against the source's own annotation."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from signdata.translation import processes
from signdata.translation.config import Stage
from signdata.translation.data.examples import Examples
from signdata.translation.data.split import SplitData
from signdata.translation.losses import LOSS_NAMES, batch_losses, encode
from signdata.translation.network.model import Network
from signdata.translation.ranking import best, with_reverse_scores
from signdata.translation.run import Run, SearchChoice
from signdata.translation.search import Hypothesis, search
from signdata.translation.training.scoring import merit, scoring_for

log = logging.getLogger(__name__)

LENGTH_PENALTIES = (1.0, 0.5, 1.5, 0.0, 2.0, 2.5, 3.0, 4.0, 5.0)  # ties go to the earlier
FUSIONS = (1.0, 2.0, 0.5, 0.0)  # likewise


@dataclass
class Outputs:
    losses: NDArray[np.float64]
    hypotheses: dict[int, list[Hypothesis]]
    vectors: dict[int, NDArray[np.float32]]  # predicted and wanted


class Validator:
    def __init__(
        self,
        run: Run,
        network: Network,
        split: SplitData,
        examples: Examples,
        stage: Stage,
        device: torch.device,
    ) -> None:
        self._run, self._network, self._device = run, network, device
        chosen = np.random.default_rng(0).permutation(examples.usable)[: stage.validation_samples]
        self._examples = replace(examples, usable=np.sort(chosen))
        self._indices: list[int] = self._examples.usable.tolist()
        self._scoring = scoring_for(run, split, self._indices)
        self.criterion = self._scoring.criterion
        """The score that chooses the weights."""
        self.noise = stage.tolerance * (100 / len(self._indices)) ** 0.5
        """A smaller difference in that score decides nothing."""

    def __call__(self, *, sem_only: bool, beams: int) -> tuple[dict[str, float], dict[str, float]]:
        """The losses and the scores."""
        penalty, fusion, _ = self._run.search
        outputs = self._outputs(sem_only, beams, fusion)
        if sem_only:
            return named(outputs.losses.tolist()), {"spearman": self._spearman(outputs)}
        return named(outputs.losses.tolist()), self._scores(outputs, penalty)

    def best_search(self) -> SearchChoice:
        """Each of its settings as it is given, or else as it does best."""
        settings, network = self._run.config.search, self._network
        penalties: Sequence[float] = LENGTH_PENALTIES if settings.beams > 1 else [1.0]
        if settings.length_penalty is not None:
            penalties = [settings.length_penalty]
        fusions: Sequence[float] = FUSIONS if settings.fusion is None else [settings.fusion]
        if not (network.text_head or network.bigrams or network.config.model.reverse):
            fusions = [0.0]
        ways = [False, True] if settings.consensus and settings.beams > 1 else [False]
        choices = [
            SearchChoice(penalty, fusion, consensus)
            for consensus, fusion, penalty in product(ways, fusions, penalties)
        ]
        if len(choices) == 1 or self._run.target is None:
            return choices[0]
        outputs = {fusion: self._outputs(False, settings.beams, fusion) for fusion in fusions}

        def quality(choice: SearchChoice) -> tuple[float, float]:
            scores = self._scores(outputs[choice.fusion], choice.length_penalty, choice.consensus)
            return merit(scores, self.criterion), scores.get("exact", 0)

        usual, chosen = choices[0], max(choices, key=quality)
        if quality(chosen)[0] - quality(usual)[0] < self.noise:
            chosen = usual
        if len(penalties) > 1:
            log.info("The best length penalty on validation is %g.", chosen.length_penalty)
        if len(fusions) > 1:
            log.info("The best fusion on validation is %g.", chosen.fusion)
        if len(ways) > 1:
            log.info(
                "Consensus does %s on validation.", "better" if chosen.consensus else "no better"
            )
        return chosen

    def cause_of_nan(self, cure_for_divergence: str) -> str:
        return self._examples.cause_of_nan(self._indices, cure_for_divergence)

    @torch.no_grad()
    def _outputs(self, sem_only: bool, beams: int, fusion: float) -> Outputs:
        network, examples = self._network.eval(), self._examples
        scales = 1 / torch.tensor(examples.totals(self._indices), device=self._device)
        own = Outputs(np.zeros(len(LOSS_NAMES)), {}, {})
        target, longest = self._run.target, self._run.record.longest_output
        groups = examples.alike_in_length(
            target, network.config.model.pretrained, self._device, beams
        )
        groups = groups[processes.rank() :: processes.count()]
        with processes.computing(self._device):
            for indices, batch in examples.on_device(groups, self._device):
                batch = replace(batch, scales=scales)
                encoded = encode(network, batch, sem_only=sem_only)
                own.losses += batch_losses(network, batch, encoded, 0.0).cpu().numpy()
                if not sem_only and target is not None:
                    found = search({network: encoded}, target, batch.target, beams, longest, fusion)
                    found = with_reverse_scores(found, [network], batch, beams, fusion)
                    own.hypotheses.update(zip(indices, found, strict=True))
                elif encoded.sem is not None and network.space is not None:
                    predicted = functional.normalize(encoded.sem, dim=-1)
                    pairs = torch.stack([predicted, network.space(batch.vectors)], dim=1)
                    own.vectors.update(zip(indices, pairs.cpu().numpy(), strict=True))
        network.train()
        parts = processes.gathered(own)
        return Outputs(
            np.sum([part.losses for part in parts], axis=0),
            {index: found for part in parts for index, found in part.hypotheses.items()},
            {index: pair for part in parts for index, pair in part.vectors.items()},
        )

    def _scores(
        self, outputs: Outputs, length_penalty: float, consensus: bool = False
    ) -> dict[str, float]:
        target = self._run.target
        assert target is not None
        found = (outputs.hypotheses[index] for index in self._indices)
        tokens = (best(each, length_penalty, consensus).tokens if each else [] for each in found)
        return self._scoring(list(map(target.decode, tokens)))

    def _spearman(self, outputs: Outputs) -> float:
        """Between the predicted and the teacher's cosines, over all pairs of up to 1,000."""
        from scipy.stats import spearmanr  # slow to import, and only sign2sem needs it

        chosen = self._indices[:: -(-len(self._indices) // 1000)]
        vectors = np.stack([outputs.vectors[index] for index in chosen], axis=1)
        rows, columns = np.triu_indices(len(chosen), 1)
        cosines = (vectors @ vectors.mT)[:, rows, columns]
        if len(rows) < 2 or not np.ptp(cosines, axis=1).min() > 0:
            return 0.0
        return float(spearmanr(*cosines).statistic)


def named(losses: list[float]) -> dict[str, float]:
    """Only those that apply."""
    return {name: loss for name, loss in zip(LOSS_NAMES, losses, strict=True) if loss != 0}
