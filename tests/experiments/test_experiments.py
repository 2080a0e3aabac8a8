import numpy as np
import pytest

import signdata
from benchmarks.experiments.simulation import NAME, Simulation
from benchmarks.experiments.tables import PAGE, steps_to, with_tables
from tests.translation.task import write_task


def test_the_page_shows_the_recorded_results():
    page = PAGE.read_text("utf-8")
    assert page.count("<!-- generated: ") == 3
    assert with_tables(page) == page


@pytest.mark.parametrize(("bleu", "steps"), [(2, 50), (4, 100), (7, 150), (11, 375), (13, None)])
def test_steps_to_a_score_are_those_of_its_first_crossing(bleu, steps):
    assert steps_to(bleu, [(100, 4), (200, 10), (300, 8), (400, 12)]) == steps


def test_simulated_features_are_seeded_and_follow_the_glosses(tmp_path):
    folders = [write_task(tmp_path / name) for name in "abc"]
    clear, _, noisy = (
        Simulation(noise=noise).write(folder)
        for noise, folder in zip((0.1, 0.1, 30), folders, strict=True)
    )
    assert noisy < 0.3 < 0.95 < clear
    for sample, again in zip(*map(signdata.open, folders[:2]), strict=True):
        assert 2 * len(sample.glosses) <= len(sample.features[NAME]) <= 4 * len(sample.glosses)
        assert np.array_equal(sample.features[NAME], again.features[NAME])
