"""Inputs past a stated limit are refused by a process with little time and 2 GB of memory."""

import json
import os
import re
import subprocess
import sys

import pytest

from signdata.demo.niasl2021_files import keypoint_xml
from signdata.limits import MAX_DOCUMENT_BYTES, MAX_SAMPLE_FRAMES
from tests.factories import make_dataset
from tests.niasl2021.labels import STUDIO_2D, document

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux caps memory.")

CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (15, 15))
from signdata_cli.app import main
main(sys.argv[1:])
"""
LABEL, XML = f"{STUDIO_2D.id}.json", f"{STUDIO_2D.id}_F.xml"
POSE = "abcdefghijk_0-1-rgb_front_000000000000_keypoints.json"
TABLE = b"SENTENCE_NAME\tSENTENCE\nabcdefghijk_0-1-rgb_front\tRain.\n"
HUGE = 20 * MAX_DOCUMENT_BYTES  # More than the memory, so it must be refused unread.


def capped(*arguments):
    # Thread pools reserve address space for each core, which is not the memory at issue.
    environment = os.environ | {"OMP_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "1"}
    command = [sys.executable, "-c", CAPPED, *map(str, arguments)]
    ended = subprocess.run(command, capture_output=True, text=True, env=environment, check=False)
    assert "Traceback" not in ended.stderr, ended.stderr
    return ended


def write(path, content):
    if content is HUGE:
        with path.open("wb") as file:
            file.truncate(HUGE)
    else:
        path.write_bytes(content())


def label(**changes):
    return json.dumps(document(STUDIO_2D) | changes).encode()


def many_frames():
    return label(landmarks={"pose_keypoints_2d": [[]] * (50 * MAX_SAMPLE_FRAMES)})


def late_frame():
    return keypoint_xml(STUDIO_2D).replace(b'frame="3"', b'frame="999999999"')


def entity_bomb():
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
    return f'<!DOCTYPE a [<!ENTITY e0 "x">{entities}]><annotations>&e12;</annotations>'.encode()


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        (LABEL, HUGE, "MiB"),
        (LABEL, lambda: label()[:-1] + b', "x": ' + b"[" * 99 + b"]" * 99 + b"}", "nested"),
        (LABEL, lambda: b"[" * 5_000_000 + b"]" * 5_000_000, "nested|depth"),
        (LABEL, many_frames, "limit"),
        (XML, HUGE, "MiB"),
        (XML, lambda: b"<a>" * 5_000_000, "nested"),
        (XML, late_frame, "limit"),
        (XML, entity_bomb, "DOCTYPE"),
        (POSE, HUGE, "MiB"),
        (POSE, lambda: b'{"people":' * 1_000_000 + b"1" + b"}" * 1_000_000, "nested|depth"),
        ("how2sign_val.csv", HUGE, "MiB"),
    ],
    ids=lambda value: value.rpartition(".")[2] if isinstance(value, str) else "",
)
def test_convert_reports_the_file_and_goes_on(tmp_path, name, content, reason):
    source, corpus = tmp_path / "source", "niasl2021" if name in (LABEL, XML) else "how2sign"
    (source / "bad").mkdir(parents=True)
    if corpus == "niasl2021":
        (source / LABEL).write_bytes(label())
    else:
        (source / "how2sign_train.csv").write_bytes(TABLE)
    write(source / "bad" / name, content)

    ended = capped("convert", corpus, source, "-o", tmp_path / "out", "--workers", 1)
    assert ended.returncode == 0, ended.stderr
    report = (tmp_path / "out/report.jsonl").read_text().splitlines()
    assert any(name in line and re.search(reason, line) for line in report), report


@pytest.mark.parametrize("file", ["--ids", "--split-file", "signdata.json"])
def test_a_huge_list_or_manifest_is_refused(tmp_path, file):
    dataset = make_dataset(tmp_path / "dataset")
    write(dataset / file, HUGE)
    ended = capped("info", dataset, *([file, dataset / file] if file.startswith("--") else []))
    assert ended.returncode == 1 and "MiB" in ended.stderr
