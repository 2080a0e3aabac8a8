import json

import pytest
from jsonschema import ValidationError, validate

from schemas.generate import FOLDER, schemas
from signdata.corpora.niasl2021 import Niasl2021
from signdata.demo import write_niasl2021


def test_the_published_schemas_are_current():
    published = {path.name: json.loads(path.read_bytes()) for path in FOLDER.glob("*.json")}
    assert published == schemas(), "Run `make schemas`."


def test_the_schemas_accept_a_label_and_its_sample_but_not_a_short_frame(tmp_path):
    write_niasl2021(tmp_path, train=1, validation=0, xml=False, views=(), frames=2)
    data = next(tmp_path.rglob("*.json")).read_bytes()
    label, sample = json.loads(data), Niasl2021().read_label(data, "label.json")
    validate(label, schemas()["niasl2021.schema.json"])
    validate(sample.model_dump(mode="json"), schemas()["sample.schema.json"])

    label["landmarks"]["pose_keypoints_3d"][1].pop()
    with pytest.raises(ValidationError):
        validate(label, schemas()["niasl2021.schema.json"])


def test_real_labels_of_both_schemas_fit(real_data):
    paths = list((real_data / "niasl2021").rglob("NIA_SL_*.json"))
    assert len(paths) == 3
    for path in paths:
        validate(json.loads(path.read_bytes()), schemas()["niasl2021.schema.json"])
