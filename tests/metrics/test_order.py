"""Lines without ids: disorder in a part of the file is refused, and bad output in order is not."""

from itertools import product
from pathlib import Path

import numpy as np
import pytest

from signdata.errors import SigndataError
from signdata.metrics.files import SentenceFile, Wanted
from signdata.metrics.order import by_position
from tests.metrics.test_joining import varied
from tests.metrics.test_score_command import lines, scores


def refusal(outputs, *references):
    file = SentenceFile.of(Path("hyp"), ((n, None, each) for n, each in enumerate(outputs, 1)))
    try:
        assert by_position(file, Wanted("ref", [*zip(*references, strict=True)]), None) == outputs
    except SigndataError as error:
        return str(error)
    return None


def shuffled(rows):
    return [rows[n] for n in np.random.default_rng(0).permutation(len(rows))]


def in_second_quarter(change):
    def disorder(rows):
        quarter = len(rows) // 4
        return [*rows[:quarter], *change(rows[quarter : 2 * quarter]), *rows[2 * quarter :]]

    return disorder


def scattered(rows):
    rows = [*rows]
    rows[::4] = shuffled(rows[::4])
    return rows


def swapped_shards(rows):
    shard = len(rows) // 4
    return [*rows[shard : 2 * shard], *rows[:shard], *rows[2 * shard :]]


def sorted_in_batches(rows):
    return [row for at in range(0, len(rows), 16) for row in sorted(rows[at : at + 16], key=len)]


DISORDERS = {
    "reversed": in_second_quarter(lambda rows: rows[::-1]),
    "one dropped, one doubled": in_second_quarter(lambda rows: [*rows[1:], rows[-1]]),
    "shuffled block": in_second_quarter(shuffled),
    "scattered": scattered,
    "shards": swapped_shards,
    "batches": sorted_in_batches,
}


@pytest.mark.parametrize("disorder", DISORDERS.values(), ids=DISORDERS)
@pytest.mark.parametrize(("count", "wrong"), [(40, 0), (200, 0.3), (2400, 0.3)])
def test_disorder_in_a_part_of_the_file_is_refused(disorder, count, wrong):
    assert "--order stored" in refusal(disorder(varied(0, count, wrong)), varied(0, count))


def test_the_refusal_names_the_lines(cli, tmp_path):
    outputs = DISORDERS["reversed"](varied(0, 40, 0.1))
    files = lines(tmp_path / "hyp", outputs), "--ref", lines(tmp_path / "ref", varied(0, 40))
    outcome = cli("score", *files)
    assert outcome.status == 1
    assert "from 11 to 20" in outcome.err and "rows from 20 to 11" in outcome.err
    assert scores(cli, *files, "--order", "stored")["bleu"]["score"] > 40


def test_a_line_may_follow_any_of_its_references():
    first = varied(0, 40)
    assert not refusal(first[::-1], first, first[::-1])


def bad_systems(texts, others, rng):
    def picks(among, count=None):
        return [among[n] for n in rng.integers(len(among), size=count or len(texts))]

    def partly(wrong):
        return np.where(rng.random(len(texts)) < rng.random(), texts, wrong).tolist()

    def noisy(rows, share):
        return [" ".join(w if rng.random() > share else "um" for w in r.split()) for r in rows]

    topics = [" ".join(texts[at - at % 5 :][:5]).split() for at in range(len(texts))]
    nearby = np.clip(np.arange(len(texts)) + rng.integers(-2, 3, len(texts)), 0, len(texts) - 1)
    return {
        "weak": noisy(texts, 0.8),
        "blind": picks(others),
        "empty": partly([""] * len(texts)),
        "repetitive": partly(picks(picks(texts, 3))),
        "retrieves test sentences": partly(picks(texts)),
        "recites them loosely": noisy(picks(texts), 0.1),
        "recites some of them": noisy(picks([*texts, *others[: 3 * len(texts)]]), 0.2),
        "gets the topic": [" ".join(picks(topic, 9)) for topic in topics],
        "confuses neighbours": noisy([texts[n] for n in nearby], 0.2),
    }


@pytest.mark.parametrize(("count", "seeds"), [(12, 6), (40, 6), (300, 1)])
def test_bad_output_in_the_right_order_is_scored(count, seeds):
    others = varied(99, 900)
    for seed in range(seeds):
        texts = varied(2 * seed, count)
        for name, outputs in bad_systems(texts, others, np.random.default_rng(seed)).items():
            assert not refusal(outputs, texts), (name, seed)


@pytest.mark.parametrize("third", ["Fulda", "Aalen"])
def test_a_word_that_is_always_taken_for_another_in_a_template_is_scored(third):
    towns, days = "Aalen Bonn Celle Dachau Emden Fulda".split(), range(12)  # noqa: SIM905
    heard = dict(zip(towns, ["Celle", "Bonn", third, *towns[3:]], strict=True))
    texts = [f"rain in {town} on day{day}" for town, day in product(towns, days)]
    outputs = [f"rain in {heard[town]} on day{day}" for town, day in product(towns, days)]
    assert not refusal(outputs, texts)


def test_a_real_system_is_refused_out_of_order_and_never_in_order(real_data):
    files = sorted((real_data / "scores").glob("how2sign_test.*.txt"))
    outputs, texts = (file.read_text(encoding="utf-8").split("\n")[:-1] for file in files)
    of_other_videos = outputs[900:] + outputs[:900]
    for count, step in [(10, 100), (40, 100), (200, 400)]:
        for start in range(0, len(texts) - count, step):
            rows = slice(start, start + count)
            assert not refusal(outputs[rows], texts[rows])
            assert not refusal(of_other_videos[rows], texts[rows])
    assert refusal(shuffled(outputs[:200]), texts[:200])
    for name in ("reversed", "one dropped, one doubled", "shards", "batches"):
        assert refusal(DISORDERS[name](outputs), texts), name
