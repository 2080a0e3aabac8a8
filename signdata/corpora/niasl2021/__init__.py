"""NIASL2021 (AI Hub data set 636): Korean alerts and forecasts in Korean Sign Language.

Each of the 201,026 samples has one label file of about 5 MB, nearly all keypoints; a CVAT XML file
with its 2D keypoints; and a video from each of up to five cameras.

    01.데이터/{1.Training,2.Validation}/
      라벨링데이터/03_JSON_TrL/1.tact_morpheme/1.자연재난/COLDWAVE/1_1/<id>.json
      라벨링데이터/02_XML_TL/1.tact_keypoints/.../<id>_F.xml
      원천데이터/1.mp4/{1.Sangle,3.crowd}/.../<id>_F.mp4
"""

from signdata.corpora.niasl2021.cvat import KeypointXml, parse_keypoint_xml
from signdata.corpora.niasl2021.label_json import parse_label
from signdata.corpora.niasl2021.models import AiHubLabel, Label, MakersLabel
from signdata.corpora.niasl2021.reader import Niasl2021
from signdata.corpora.niasl2021.repairs import undo_repairs

__all__ = [
    "AiHubLabel",
    "KeypointXml",
    "Label",
    "MakersLabel",
    "Niasl2021",
    "parse_keypoint_xml",
    "parse_label",
    "undo_repairs",
]
