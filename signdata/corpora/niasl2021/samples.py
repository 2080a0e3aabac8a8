"""From a label's model to the common sample. What has no place there stays in `metadata`."""

from pathlib import PurePosixPath
from typing import Any

from signdata.corpora.niasl2021.models import CameraParameter, Label, Landmarks
from signdata.corpora.niasl2021.names import ID, category_of, split_of
from signdata.corpora.niasl2021.repairs import join_parts
from signdata.corpora.niasl2021.tiers import HANDS, flat_glosses, take_hand_tiers, take_signal_tiers
from signdata.schema import Annotation, Camera, KeypointKind, Keypoints, Person, Repair, Sample
from signdata.schema.openpose import OPENPOSE_PARTS

FILE_ID = "id_in_file_name"
"""In `metadata`, where the file's name is another id than the one inside it."""

_ROLES = ("signer", "translator", "editor", "annotator")
_KINDS: tuple[KeypointKind, ...] = ("3d", "2d")


def to_sample(label: Label, name: str) -> Sample:
    fps = label.metadata.video_fps or None
    keypoints, keypoint_repairs = keypoints_in(label.landmarks, fps)

    # Each field is taken out of this as it finds its place, so none can be forgotten.
    rest = label.model_dump(exclude_unset=True, exclude={"landmarks": _stored(keypoints)})
    metadata = rest.pop("metadata")
    tiers, repairs = take_hand_tiers(rest.get("sign_script") or {})
    tiers |= take_signal_tiers(rest.get("nms_script") or {})
    text = rest.pop("korean_text") if "korean_text" in rest else rest["text"]["raw"].pop("korean")
    people = _take_people(metadata)
    sample_id = metadata.pop("id")
    if (named := ID.fullmatch(PurePosixPath(name).stem)) and named[0] != sample_id:
        metadata[FILE_ID] = named[0]
    synthetic, studio = metadata.pop("augment", None), metadata.pop("filmed_in_studio", None)
    for key, value in rest.items():
        if not (key in ("sign_script", "nms_script", "landmarks", "text") and _is_hollow(value)):
            metadata[f"/{key}" if key in metadata else key] = value

    ends = [annotation.end for tier in tiers.values() for annotation in tier]
    if keypoints and fps:
        ends.append(keypoints.frames / fps)
    stated_category = str(metadata.get("category") or "").upper() or None
    return Sample(
        id=sample_id,
        split=split_of(name),
        text=(text or "").strip() or None,
        language="ko",
        signer=people["signer"].id if "signer" in people else None,
        synthetic=synthetic,
        category=category_of(sample_id) or stated_category,
        studio=studio,
        complete_dates=_complete_dates(label, tiers),
        duration=max(ends, default=None),
        glosses=flat_glosses(tiers),
        tiers=tiers,
        keypoints=keypoints,
        people=people,
        metadata=metadata,
        repairs=repairs + keypoint_repairs,
    )


def keypoints_in(
    landmarks: Landmarks | None, fps: float | None = None
) -> tuple[Keypoints | None, list[Repair]]:
    """The keys tell 2D from 3D. The studio flag does not: some studio samples are 2D."""
    if landmarks is None:
        return None, []
    for kind in _KINDS:
        lists = {
            prefix: getattr(landmarks, f"{prefix}_keypoints_{kind}") for prefix in OPENPOSE_PARTS
        }
        parts = {prefix: part for prefix, part in lists.items() if part is not None and len(part)}
        if parts:
            values, repairs = join_parts(parts, kind)
            camera = _camera(landmarks.camera_parameter) if kind == "3d" else None
            return Keypoints(values=values, kind=kind, fps=fps, camera=camera), repairs
    return None, []


def _stored(keypoints: Keypoints | None) -> set[str]:
    return (
        {f"{prefix}_keypoints_{keypoints.kind}" for prefix in OPENPOSE_PARTS}
        if keypoints
        else set()
    )


def _camera(cameras: CameraParameter | None) -> Camera | None:
    if cameras is None:
        return None
    matrices = {"front": cameras.Fprojectionmatrix, "left": cameras.Lprojectionmatrix}
    projections = {view: tuple(flat) for view, flat in matrices.items() if flat and len(flat) == 12}
    return Camera(projections=projections) if "front" in projections else None


def _take_people(metadata: dict[str, Any]) -> dict[str, Person]:
    people = {}
    for role in _ROLES:
        details = metadata.get(role)
        if isinstance(details, dict) and details.get("id") not in (None, ""):
            people[role] = Person(id=str(details.pop("id")), details=metadata.pop(role))
        elif metadata.get(f"{role}_id") not in (None, ""):
            people[role] = Person(id=str(metadata.pop(f"{role}_id")))
    return people


def _complete_dates(label: Label, tiers: dict[str, list[Annotation]]) -> bool | None:
    numbers = (
        sign.gloss for hand in HANDS for sign in tiers[hand] if sign.kind == "dynamic_number"
    )
    if any(gloss and (date := gloss.date) and not date.complete for gloss in numbers):
        return False
    mismatch = label.metadata.content_mismatch
    return None if mismatch is None or mismatch.month_added is None else not mismatch.month_added


def _is_hollow(value: object) -> bool:
    return value is None or value == {} or value == {"raw": {}}
