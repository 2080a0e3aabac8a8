"""Keypoint transforms. None changes its input, and NaN marks a missing point throughout."""

from signdata.pose.anatomy import select_parts
from signdata.pose.augmentation import Augmentation, random_affine, random_speed, random_warp
from signdata.pose.cleaning import fill_gaps, find_outliers, mask_missing, mask_outliers
from signdata.pose.common import COMMON_SKELETON, to_common
from signdata.pose.geometry import affine, drop_depth, mirror, normalise, project
from signdata.pose.pipeline import KeypointPipeline
from signdata.pose.timing import resample

__all__ = [
    "COMMON_SKELETON",
    "Augmentation",
    "KeypointPipeline",
    "affine",
    "drop_depth",
    "fill_gaps",
    "find_outliers",
    "mask_missing",
    "mask_outliers",
    "mirror",
    "normalise",
    "project",
    "random_affine",
    "random_speed",
    "random_warp",
    "resample",
    "select_parts",
    "to_common",
]
