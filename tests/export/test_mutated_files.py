"""Randomly damaged files are read into something usable, or refused with a message."""

import math

from signdata.formats.pose import pose_bytes, read_pose
from signdata.schema import Annotation, Keypoints, Skeleton
from tests.export.test_elan_files import document_of, read_elan
from tests.export.test_pose_files import PARTS
from tests.mutations.test_mutations import survive


def test_elan():
    def check(data, tiers):
        spans = [(span.start, span.end) for tier in tiers.values() for span in tier]
        assert all(math.isfinite(start + end) for start, end in spans)
        assert len(spans) <= data.count(b"ANNOTATION_ID")

    sign = Annotation(start=0.1, end=0.5, label="비1", kind="type", details={"zone": 4})
    original = document_of({"hand": [sign, sign], "head": [Annotation(start=1, end=2)]})
    survive(original, lambda data: read_elan(data, "a.eaf"), check)


def test_pose():
    def check(data, keypoints):
        assert keypoints.values.nbytes < len(data)
        assert read_pose(pose_bytes(keypoints), "a.pose").skeleton == keypoints.skeleton

    skeleton = Skeleton(name="mine", parts=PARTS)
    keypoints = Keypoints(values=[[(1, 2, 1)] * 3] * 2, kind="2d", skeleton=skeleton, fps=25)
    survive(pose_bytes(keypoints), lambda data: read_pose(data, "a.pose"), check)
