import numpy as np

import signdata
from signdata.schema import Clip
from signdata.video import recording_at
from tests.factories import make_dataset, make_sample
from tests.features.filmed import extract
from tests.video.numbered import write_video


def test_features_are_of_each_samples_own_box(tmp_path):
    recording = recording_at(write_video(tmp_path / "two.mp4", 4))

    def features(name, boxes, **settings):
        clips = {f"s{n:03}": [Clip(recording, crop=box)] for n, box in enumerate(boxes)}
        samples = [make_sample(number) for number in range(len(boxes))]
        extract(dataset := make_dataset(tmp_path / name, samples, clips=clips), **settings)
        return [sample.features["tiny"] for sample in signdata.open(dataset)]

    left, right = features("boxed", [(0, 0, 48, 64), (48, 0, 48, 64)], crop=(4, 8, 40, 50))
    (wanted,) = features("plain", [None], crop=(52, 8, 40, 50))
    assert np.abs(right - wanted).max() < np.abs(left - wanted).max() / 20
