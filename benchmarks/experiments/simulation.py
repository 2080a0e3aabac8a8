"""Simulated frame features for real gloss sequences. No video is involved.

Each gloss has a random prototype, which each signer bends a little. A sign holds it for a few
frames and blends into its neighbours. The signer adds a constant look, and every frame noise that
drifts from frame to frame. The features therefore say nothing that the glosses do not.
"""

from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import signdata
from signdata.schema import StreamInfo
from signdata.store import write_stream

NAME = "simulated"


@dataclass(frozen=True)
class Simulation:
    """Strengths are standard deviations; a prototype's is one."""

    width: int = 64
    fewest_frames: int = 2
    most_frames: int = 4
    accent: float = 0.4
    look: float = 0.5
    noise: float = 1.0
    drift: float = 0.5
    """The noise's correlation between neighbouring frames."""
    seed: int = 0

    def write(self, dataset: Path) -> float:
        """Add the features, and return the share of frames nearest to their own prototype."""
        index = signdata.open(dataset).index.select(["id", "signer", "glosses"]).to_pylist()
        glosses = _numbered({gloss for row in index for gloss in row["glosses"]})
        signers = _numbered({row["signer"] for row in index})
        rng = np.random.default_rng(self.seed)
        prototypes = rng.normal(size=(len(glosses), self.width))
        signed = prototypes + rng.normal(0, self.accent, (len(signers), *prototypes.shape))
        looks = rng.normal(0, self.look, (len(signers), self.width))

        features, recognisable = {}, []
        half_norms = np.square(prototypes).sum(axis=1) / 2
        for row in index:
            signs, signer = [glosses[gloss] for gloss in row["glosses"]], signers[row["signer"]]
            held = np.repeat(
                signs, rng.integers(self.fewest_frames, self.most_frames + 1, len(signs))
            )
            frames = _blended(signed[signer, held]) + looks[signer] + self._noise(len(held), rng)
            features[row["id"]] = frames.astype(np.float16)
            recognisable.append((frames @ prototypes.T - half_norms).argmax(axis=1) == held)
        info = StreamInfo(name=NAME, width=self.width, fps=25, provenance={NAME: asdict(self)})
        write_stream(dataset, "features", info, features.get)
        return float(np.concatenate(recognisable).mean())

    def _noise(self, frames: int, rng: np.random.Generator) -> NDArray[np.float64]:
        noise = rng.normal(0, self.noise, (frames, self.width))
        for frame in range(1, frames):
            noise[frame] = self.drift * noise[frame - 1] + (1 - self.drift**2) ** 0.5 * noise[frame]
        return noise


def _numbered(names: set[str]) -> dict[str, int]:
    return {name: number for number, name in enumerate(sorted(names))}


def _blended(frames: NDArray[np.float64]) -> NDArray[np.float64]:
    padded = np.pad(frames, ((1, 1), (0, 0)), mode="edge")
    return (padded[:-2] + 2 * frames + padded[2:]) / 4
