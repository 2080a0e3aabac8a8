"""The label file, in AI Hub's schema and in that of the corpus's makers."""

from typing import Annotated, Any, Literal

from pydantic import Field, StringConstraints

from signdata.corpora.niasl2021.parts import Frames
from signdata.corpora.niasl2021.raw import Number, PlainInt, Raw, Usually
from signdata.schema import FloatArray

Id = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Code = Usually[PlainInt]


class Zone(Raw):
    """Where the hand is during part of a sign."""

    start: Number
    end: Number
    zone: str


class Direction(Raw):
    source: str = ""
    target: str = ""


class TextSpan(Raw):
    """Character offsets into the Korean text."""

    start: int | Literal[""] = ""
    end: int | Literal[""] = ""


class Sign(Raw):
    start: Number
    end: Number
    gloss_id: str
    express: str | None = Field(
        None, description="s: type, d: dynamic number, f: fingerspelling, n: number."
    )
    position: Usually[list[Zone]] = None
    direction: Usually[Direction] = None
    sentence_loc: Usually[TextSpan] = None
    # Only in the makers' schema.
    start_exact: Usually[Number] = None
    hold_exact: Usually[Number] = None
    end_exact: Usually[Number] = None
    start_estimate: Usually[Number] = None
    hold_estimate: Usually[Number] = None
    end_estimate: Usually[Number] = None


class SignScript(Raw):
    """Two-handed signs, and those of the dominant and of the non-dominant hand alone."""

    sign_gestures_both: list[Sign] | None = None
    sign_gestures_strong: list[Sign] | None = None
    sign_gestures_weak: list[Sign] | None = None


class Signal(Raw):
    start: Number
    end: Number
    descriptor: str | None = None


class NmsScript(Raw):
    """The eight non-manual tiers."""

    Ci: list[Signal] | None = Field(None, description="Puffed cheeks.")
    Hs: list[Signal] | None = Field(None, description="Head shake.")
    EBf: list[Signal] | None = Field(None, description="Furrowed eyebrows.")
    Hno: list[Signal] | None = Field(None, description="Head nod.")
    Mmo: list[Signal] | None = Field(None, description="Mouthing; the descriptor is the word.")
    Mo1: list[Signal] | None = Field(None, description="Rounded lips.")
    Tbt: list[Signal] | None = Field(None, description="Tongue out.")
    Mctr: list[Signal] | None = Field(None, description="Smile.")


class Participant(Raw):
    """The meaning of the demographic codes is not public."""

    id: int | str | None = None
    age: Code = None
    sex: Code = None
    deaf: Code = None
    residence: Code = None
    school_id: Code = None
    school_supplemental: Usually[str] = None
    occupation_id: Code = None
    sign_start_age: Code = None
    main_communication: Code = None
    deaf_social_frequency: Code = None
    translation_experience_category: Code = None


class Annotator(Participant):
    """Spells three keys in its own way."""

    Deaf: Code = None
    Deaf_social_frequency: Code = None
    translation_experience: Code = None


class ContentMismatch(Raw):
    month_added: list[Any] | None = Field(None, description="Months signed but not in the text.")


class Metadata(Raw):
    id: Id
    video_fps: Annotated[Number, Field(ge=0)] | None = None
    video_date: Usually[str] = None
    hand_default: Usually[str] = None
    filmed_in_studio: bool | None = None
    augment: bool | None = Field(None, description="Whether the text is synthetic.")
    content_mismatch: ContentMismatch | None = None


class AiHubMetadata(Metadata):
    signer: Participant | None = None
    translator: Participant | None = None
    editor: Participant | None = None
    annotator: Annotator | None = None


class MakersMetadata(Metadata):
    schema_version: str | None = None
    category: str | None = None
    signer_id: int | str | None = None
    translator_id: int | str | None = None
    editor_id: int | str | None = None
    annotator_id: int | str | None = None


class CameraParameter(Raw):
    """The front (F) and left (L) cameras. In 2D samples every list is empty."""

    Rotation: Usually[list[Number]] = None
    Translation: Usually[list[Number]] = None
    intrinsic_F: Usually[list[Number]] = Field(None, description="3x3, column-major.")
    intrinsic_L: Usually[list[Number]] = Field(None, description="3x3, column-major.")
    Fprojectionmatrix: list[Number] | None = Field(None, description="3x4, row-major.")
    Lprojectionmatrix: list[Number] | None = Field(None, description="3x4, row-major.")


class Landmarks(Raw):
    """2D is x and y in pixels and a confidence; 3D is millimetres in the front camera's frame."""

    pose_keypoints_2d: Annotated[FloatArray, Frames("pose")] | None = None
    face_keypoints_2d: Annotated[FloatArray, Frames("face")] | None = None
    hand_left_keypoints_2d: Annotated[FloatArray, Frames("hand_left")] | None = None
    hand_right_keypoints_2d: Annotated[FloatArray, Frames("hand_right")] | None = None
    pose_keypoints_3d: Annotated[FloatArray, Frames("pose")] | None = None
    face_keypoints_3d: Annotated[FloatArray, Frames("face")] | None = None
    hand_left_keypoints_3d: Annotated[FloatArray, Frames("hand_left")] | None = None
    hand_right_keypoints_3d: Annotated[FloatArray, Frames("hand_right")] | None = None
    camera_parameter: CameraParameter | None = None


class RawText(Raw):
    korean: str | None


class Text(Raw):
    raw: RawText


class _Label(Raw):
    sign_script: SignScript | None = None
    nms_script: NmsScript | None = None
    landmarks: Landmarks | None = None


class AiHubLabel(_Label):
    """A label file of AI Hub's release."""

    metadata: AiHubMetadata
    korean_text: str | None
    simplication: Usually[bool] = Field(None, description="Spelled so; its meaning is unknown.")


class MakersLabel(_Label):
    """A label file in the makers' own schema, version 0.4.0."""

    metadata: MakersMetadata
    text: Text


Label = AiHubLabel | MakersLabel
