"""NIASL2021 as the conversion engine sees it."""

import re
from collections.abc import Iterator

from signdata.corpora.niasl2021.cvat import parse_keypoint_xml
from signdata.corpora.niasl2021.label_json import parse_label
from signdata.corpora.niasl2021.lookalikes import AIHUB_103, SCRIPTS
from signdata.corpora.niasl2021.names import ID, MEDIA_STEM, VIEWS, ai_hub_split
from signdata.corpora.niasl2021.samples import FILE_ID, keypoints_in, to_sample
from signdata.corpora.niasl2021.tiers import HANDS
from signdata.corpora.reader import Entry, LabelReader, Role
from signdata.errors import SigndataError, some_of
from signdata.schema import OPENPOSE_137, CorpusInfo, Keypoints, Repair, Sample, Split
from signdata.video import is_video_name

_SET_103_STEM = re.compile(r".*_morpheme|NIA_SL_(?:WORD|SEN|FS)\d+_.*", re.IGNORECASE)
_STORED_STEMS = {"signdata", "stream", "clips", "state", "dataset_info", "dataset_dict"}
_CONVERTED = "files of a data set that is converted already, which `signdata info` reads"


class Niasl2021(LabelReader):
    info = CorpusInfo(
        name="niasl2021",
        title="NIASL2021",
        language="ko",
        sign_language="kvk",
        licence="AI Hub's terms of use (data set 636)",
        citation=(
            "Mathew Huerta-Enochian, Du Hui Lee, Hye Jin Myung, Kang Suk Byun and Jun Woo Lee. "
            "KoSign Sign Language Translation Project: Introducing The NIASL2021 Dataset. 2022."
        ),
        homepage="https://aihub.or.kr/",
        published_counts={"total": 201_026},
        translation_pattern=r"\d{6}_(?P<number>\d)_[A-Za-z]+\d*$",
    )
    expects = "label files named like NIA_SL_G1_COLDWAVE000001_1_TW01.json, or their archive"
    skeleton = OPENPOSE_137
    views = tuple(VIEWS.values())
    names_encoding = "cp949"

    def classify(self, name: str) -> Entry | None:
        stem, _, suffix = name.rpartition("/")[2].rpartition(".")
        suffix = suffix.lower()
        if suffix == "xlsx":
            scripts = "수어스크립트" in name or stem.upper().startswith("NIA_SL")
            return Entry(Role.FOREIGN, SCRIPTS) if scripts else None
        if _SET_103_STEM.fullmatch(stem):
            return Entry(Role.FOREIGN, AIHUB_103)
        if suffix == "json":
            if stem in _STORED_STEMS:
                return Entry(Role.IGNORED, _CONVERTED)
            # Any other name may be a renamed label, or a look-alike that only its content betrays.
            return None if stem.endswith("_keypoints") else Entry(Role.LABEL, stem)
        if not (match := MEDIA_STEM.fullmatch(stem)):
            return None
        view = VIEWS[(match["view"] or "F").upper()]
        if suffix == "xml":
            if view != "front":
                return Entry(Role.IGNORED, "keypoint XML of other views than the front")
            return Entry(Role.KEYPOINTS, match["id"])
        return Entry(Role.VIDEO, match["id"], view=view) if is_video_name(name) else None

    def recognises(self, name: str) -> bool:
        return bool(ID.match(name.rpartition("/")[2])) and super().recognises(name)

    def read_label(self, data: bytes, name: str) -> Sample:
        return to_sample(parse_label(data, name), name)

    def read_keypoints(self, data: bytes, name: str) -> tuple[Keypoints, list[Repair]]:
        xml = parse_keypoint_xml(data, name)
        keypoints, repairs = keypoints_in(xml.tracks)
        if keypoints is None:
            raise SigndataError(f"{name} holds no <track> with points. Download it again.")
        if size := xml.meta and xml.meta.task and xml.meta.task.original_size:
            keypoints = keypoints.replace(width=size.width or None, height=size.height or None)
        return keypoints, repairs

    def split_above(self, folder: str) -> Split:
        return ai_hub_split(folder) or "unassigned"

    def fit_keypoints(self, sample: Sample, keypoints: Keypoints) -> Keypoints:
        return keypoints.replace(fps=sample.metadata.get("video_fps") or None)

    def remarks(self, sample: Sample) -> list[str]:
        return list(dict.fromkeys(_remarks(sample)))


def _remarks(sample: Sample) -> Iterator[str]:
    if other := sample.metadata.get(FILE_ID):
        yield f"the file is named {other}; video and XML are matched by the id inside it"
    if not sample.glosses:
        yield "no signs are annotated"
    for script in ("sign_script", "nms_script"):
        if isinstance(unknown := sample.metadata.get(script), dict):
            yield f"{script} has unknown lists, kept in metadata: {some_of(unknown)}"
    for tier, annotations in sample.tiers.items():
        for annotation in annotations:
            if not 0 <= annotation.start <= annotation.end:
                yield f"an annotation on {tier} runs from {annotation.start} to {annotation.end} s"
    for sign in (sign for hand in HANDS for sign in sample.tiers[hand]):
        if not sign.label:
            yield f"the sign at {sign.start} s has no gloss"
        elif sign.kind is None:
            yield f"{sign.label!r} is of no known kind: express is {sign.details.get('express')!r}"
        elif sign.kind == "dynamic_number" and (gloss := sign.gloss):
            moment = gloss.date or gloss.time
            if moment and not moment.possible:
                yield f"{sign.label!r} is not a possible date or time"
