"""The content of a NIASL2021 label file and of its keypoint XML."""

from typing import Any

import numpy as np
import orjson

from signdata.demo.camera import Camera
from signdata.demo.download import Example
from signdata.demo.openpose import PARTS, flat_parts

_SIGNALS = ("Ci", "Hs", "EBf", "Hno", "Mmo", "Mo1", "Tbt", "Mctr")
_XML_TAGS = {"pose": "body", "face": "face", "hand_left": "leftHand", "hand_right": "rightHand"}
_ANNOTATOR_KEYS = {
    "deaf": "Deaf",
    "deaf_social_frequency": "Deaf_social_frequency",
    "translation_experience_category": "translation_experience",
}


def label_document(
    example: Example, *, synthetic: bool = False, keypoints: bool = True
) -> dict[str, Any]:
    """The label as plain data but for NumPy keypoints; `label_bytes` writes it."""
    take = example.take
    hands: dict[str, list[dict[str, Any]]] = {"both": [], "weak": [], "strong": []}
    signals: dict[str, list[dict[str, Any]]] = {tier: [] for tier in _SIGNALS}
    for word, (start, end) in zip(take.words, take.perform().spans, strict=True):
        phrase = word.phrases["ko"]
        offset = example.text.find(phrase) if phrase else -1
        sign = {
            "end": end,
            "start": start,
            "express": word.express,
            "gloss_id": word.glosses["ko"],
            "position": [{"end": end, "zone": "4B", "start": start}],
            "direction": {"source": "", "target": ""},
            "sentence_loc": {"end": offset + len(phrase), "start": offset}
            if offset >= 0
            else {"end": "", "start": ""},
        }
        if word.sign.other_hand == "holds":
            hands["weak"].append(sign | {"direction": {}})
            sign = sign | {"end": round(start + (end - start) * 0.8, 3)}
        hands["both" if word.sign.other_hand == "mirrors" else "strong"].append(sign)
        if word.sign.signal:
            descriptor = phrase if word.sign.signal == "Mmo" else ""
            signals[word.sign.signal].append({"end": end, "start": start, "descriptor": descriptor})

    landmarks: dict[str, Any] = {}
    if keypoints and example.three_dimensional:
        landmarks |= flat_parts(example.keypoints.astype(float), "3d")  # float32 printed as doubles
    elif keypoints:
        landmarks |= flat_parts(example.keypoints, "2d")
    landmarks["camera_parameter"] = {
        key: matrix.ravel().tolist() if example.three_dimensional else []
        for key, matrix in _cameras(take.camera).items()
    }
    annotator = {_ANNOTATOR_KEYS.get(key, key): value for key, value in _person(301).items()}
    return {
        "metadata": {
            "id": example.id,
            "editor": _person(201),
            "signer": _person(int(example.signer)),
            "augment": synthetic,
            "annotator": annotator | {"id": "301"},
            "video_fps": take.fps,
            "translator": _person(int(example.signer)),
            "video_date": "2031-04-01",
            "hand_default": "right",
            "content_mismatch": {"month_added": []},
            "filmed_in_studio": "_CROWD" not in example.id,
        },
        "landmarks": landmarks,
        "nms_script": signals,
        "korean_text": example.text,
        "sign_script": {f"sign_gestures_{hand}": signs for hand, signs in hands.items()},
        "simplication": False,
    }


def label_bytes(document: dict[str, Any]) -> bytes:
    return orjson.dumps(document, option=orjson.OPT_SERIALIZE_NUMPY)


def keypoint_xml(example: Example) -> bytes:
    """CVAT 1.1: a track for each part and frame, closed by a copy at the next frame."""
    camera, values = example.take.camera, example.take.points_2d()
    lines = [
        '<?xml version="1.0" encoding="utf-8"?>\n<annotations>\n  <version>1.1</version>',
        f"  <meta>\n    <task>\n      <id>1</id>\n      <project>NIA_SL</project>\n"
        f"      <name>{example.id}_F</name>\n      <size>{len(values)}</size>\n"
        f"      <mode>interpolation</mode>\n      <start_frame>0</start_frame>\n"
        f"      <stop_frame>{len(values) - 1}</stop_frame>\n      <original_size>\n"
        f"        <width>{camera.width}</width>\n        <height>{camera.height}</height>\n"
        f"      </original_size>\n    </task>\n  </meta>",
    ]
    parts = flat_parts(values, "2d")
    for frame in range(len(values)):
        for number, (part, (label, flat)) in enumerate(zip(PARTS, parts.items(), strict=True)):
            pattern = ";".join(["%.3f,%.3f,%.5f"] * (flat.shape[1] // 3))
            points, tag = pattern % tuple(flat[frame].tolist()), _XML_TAGS[part]
            lines.append(f'  <track id="{frame * len(PARTS) + number}" label="{label}">')
            lines += [
                f'    <{tag} frame="{frame + outside}" outside="{outside}" occluded="0" '
                f'keyframe="1" points="{points}">\n    </{tag}>'
                for outside in (0, 1)
            ]
            lines.append("  </track>")
    return "\n".join([*lines, "</annotations>\n"]).encode()


def _person(number: int) -> dict[str, Any]:
    return {
        "id": number,
        "age": 2 + number % 3,
        "sex": 1 + number % 2,
        "deaf": 1,
        "residence": 1,
        "school_id": 1,
        "occupation_id": 1,
        "sign_start_age": 1,
        "main_communication": 1,
        "school_supplemental": "",
        "deaf_social_frequency": 1,
        "translation_experience_category": 1,
    }


def _cameras(front: Camera) -> dict[str, np.ndarray[Any, Any]]:
    left = Camera(front.width, front.height, "L")
    return {
        "Rotation": left.rotation.T,
        "Translation": left.translation,
        "intrinsic_F": front.intrinsic.T,
        "intrinsic_L": left.intrinsic.T,
        "Fprojectionmatrix": front.projection,
        "Lprojectionmatrix": left.projection,
    }
