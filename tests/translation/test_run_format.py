import json
from pathlib import Path

import numpy as np

from signdata.translation import Run, Translator

FORMAT_1 = Path(__file__).parents[2] / "fixtures" / "format-1"


def test_a_run_of_format_1_opens_whole_and_translates_as_it_did():
    run = Run(FORMAT_1 / "run")
    cases = json.loads((FORMAT_1 / "run-translations.json").read_text(encoding="utf-8"))

    assert (run.record.format_version, run.config.system) == (1, "sign2(sem+text)")
    assert list(run.best) == ["sign2sem", "sem2text", "translation"]
    assert len(run.training_texts()) == 96
    assert run.teacher("cpu").table.shape == (128, 24)
    for case in cases:
        translator = Translator(run, language=case["language"])
        assert translator.translate_inputs([np.array(case["frames"])]) == [case["text"]]
    assert {case["language"] for case in cases} == {"de", "en"}
