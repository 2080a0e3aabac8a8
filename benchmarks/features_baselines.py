"""The usual ways to get features: OpenCV, PIL and eager float32 timm.

As a script, `features_baselines.py WEIGHTS BATCH OUT VIDEO...` is the plain loop.
"""

import sys
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import timm
import torch
from numpy.typing import NDArray
from PIL import Image
from safetensors.torch import load_file
from torch.utils.data import DataLoader, Dataset

SIZE = 224
MEAN = torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1)
STD = torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1)


def eager_model(weights: Path, device: str = "cpu") -> Any:
    model = timm.create_model("efficientnet_b0", num_classes=0)
    model.load_state_dict(load_file(weights))
    return model.eval().to(device)


def normalise(pixels: torch.Tensor) -> torch.Tensor:
    images = pixels.permute(0, 3, 1, 2).contiguous() / 255
    return (images - MEAN.to(pixels.device)) / STD.to(pixels.device)


def opencv_frames(path: Path) -> Iterator[NDArray[Any]]:
    """In BGR."""
    if path.is_dir():
        yield from (np.asarray(cv2.imread(str(image))) for image in sorted(path.iterdir()))
        return
    video = cv2.VideoCapture(
        str(path), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, cv2.getNumThreads()]
    )
    while (read := video.read())[0]:
        yield read[1]


def resized_by_pil(frame: NDArray[Any]) -> NDArray[Any]:
    image = Image.fromarray(cv2.cvtColor(frame, cv2.COLOR_BGR2RGB))
    return np.asarray(image.resize((SIZE, SIZE), Image.Resampling.BICUBIC))


@torch.inference_mode()
def features_of(video: Path, model: Any, batch_size: int) -> NDArray[np.float16]:
    frames, rows = map(resized_by_pil, opencv_frames(video)), []
    while batch := list(islice(frames, batch_size)):
        rows.append(model(normalise(torch.from_numpy(np.stack(batch)))))
    return torch.cat(rows).half().numpy()


def plain_loop(weights: Path, batch_size: int, out: Path, videos: Sequence[Path]) -> None:
    model = eager_model(weights)
    for number, video in enumerate(videos):
        np.save(out / f"{number}.npy", features_of(video, model, batch_size))


class Videos(Dataset[torch.Tensor]):
    def __init__(self, paths: Sequence[Path]) -> None:
        self.paths = paths

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> torch.Tensor:
        cv2.setNumThreads(1)
        # Area averaging is OpenCV's one way to shrink without aliasing, and is faster than PIL.
        frames = [
            cv2.cvtColor(
                cv2.resize(frame, (SIZE, SIZE), interpolation=cv2.INTER_AREA), cv2.COLOR_BGR2RGB
            )
            for frame in opencv_frames(self.paths[index])
        ]
        return torch.from_numpy(np.stack(frames))


@torch.inference_mode()
def data_loader_loop(weights: Path, workers: int, out: Path, videos: Sequence[Path]) -> None:
    model = eager_model(weights, "cuda")
    loader = DataLoader(Videos(videos), batch_size=None, num_workers=workers, pin_memory=True)
    for number, pixels in enumerate(loader):
        features = model(normalise(pixels.cuda(non_blocking=True)))
        np.save(out / f"{number}.npy", features.half().cpu().numpy())


if __name__ == "__main__":
    weights, batch_size, out, *videos = sys.argv[1:]
    plain_loop(Path(weights), int(batch_size), Path(out), [Path(video) for video in videos])
