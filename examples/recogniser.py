"""What the three examples share: a small CTC model of glosses, its data, and its accuracy."""

import argparse

import torch
from torch import nn

import signdata
from signdata.loading import FrameBatchSampler, Glosses, SignDataset, make_loader

parser = argparse.ArgumentParser()
parser.add_argument("dataset", help="such as signdata-demo/phoenix2014t")
parser.add_argument("input", help="video, keypoints, or the name of a stream")
parser.add_argument("--epochs", type=int, default=10)


def open_data(arguments):
    """The training and the validation samples. Both number their glosses alike."""
    splits = [signdata.open(arguments.dataset, split=name) for name in ("train", "validation")]
    options = {"targets": {"glosses": Glosses(splits[0])}, "fps": 12.5, "size": (24, 24)}
    return [SignDataset(split, arguments.input, **options) for split in splits]


def batches(data, rank=0, world_size=1):
    sampler = FrameBatchSampler(data.lengths, 160, rank=rank, world_size=world_size)
    return make_loader(data, sampler)


class Recogniser(nn.Module):
    def __init__(self, data):
        super().__init__()
        width, classes = data[0].values[0].size, len(data.targets["glosses"].vocabulary)
        self.layers = nn.Sequential(
            nn.Conv1d(width, 64, 1), nn.ReLU(), nn.Conv1d(64, 64, 5, padding=2), nn.ReLU()
        )
        self.output = nn.Linear(64, classes)

    def forward(self, inputs, mask, lengths, glosses, glosses_lengths, indices, filler):
        frames, real = inputs.flatten(2).float().nan_to_num(), mask[..., None]
        # What moves within a sample tells the signs; what stays tells the signer.
        frames = (frames - (frames * real).sum(1, True) / lengths[:, None, None]) * real
        frames = frames / (frames.square().mean(2, True).amax(1, True).sqrt() + 1e-6)
        scores = self.output(self.layers(frames.mT).mT).log_softmax(-1)
        loss = nn.functional.ctc_loss(
            scores.transpose(0, 1), glosses, lengths, glosses_lengths, zero_infinity=True
        )
        return {"loss": loss * (not filler), "best": scores.argmax(-1) * mask}


@torch.no_grad()
def report(model, data):
    right, model = 0, model.cpu()
    for batch in batches(data):
        for best, glosses in zip(model(**batch)["best"], batch.glosses, strict=True):
            best = best.unique_consecutive()
            right += torch.equal(best[best > 0], glosses[glosses > 0])
    print(f"{right} of {len(data)} held-out sentences are right")
