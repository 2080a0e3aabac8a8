"""What users mistake for NIASL2021's labels, and what to tell them."""

from signdata.corpora.reader import ForeignFileError

_INSTEAD = "NIASL2021 is AI Hub data set 636; `signdata convert custom` takes other corpora"
AIHUB_103 = f"AI Hub data set 103 (수어 영상), not NIASL2021. {_INSTEAD}"
NIKL = f"the NIKL Korean Sign Language parallel corpus, not NIASL2021. {_INSTEAD}"
SCRIPTS = (
    "NIASL2021's pack of .xlsx scripts (수어스크립트), which has no flags, signers or keypoints. "
    "Convert the JSON archive, 형태소_비수지(json), instead"
)


def refuse_lookalike(document: object, name: str) -> None:
    if not isinstance(document, dict):
        return
    if "krlgg_sntenc" in document:
        raise ForeignFileError(f"{name} belongs to {NIKL}.")
    if "metaData" in document and "data" in document:
        raise ForeignFileError(f"{name} belongs to {AIHUB_103}.")
