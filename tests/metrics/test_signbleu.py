import json
import math
from collections import Counter
from functools import reduce
from itertools import combinations, pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from signdata.metrics import Scorer
from signdata.schema import Annotation, CorpusInfo
from tests.factories import make_dataset, make_sample
from tests.metrics.test_score_command import scores

SCORER = Scorer(("signbleu",), resamples=0)


def grams(sentence):
    """The definition, one sentence at a time: the grams of each of the four kinds."""
    times = {
        item[edge] for items in sentence.values() for item in items for edge in ("start", "end")
    }
    blocks = list(pairwise(sorted(times)))
    kinds, shown = [Counter() for _ in range(4)], {block: [] for block in blocks}
    for channel, items in sorted(sentence.items()):
        run = []
        for item in items:
            own = [block for block in blocks if item["start"] <= block[0] < item["end"]]
            run += [(channel, item["gloss"], len(own))] if own else []
            for block in own:
                shown[block].append((channel, item["gloss"]))
        for order in range(3):
            kinds[order].update(zip(*(run[n:] for n in range(order + 1)), strict=False))
    kinds[3].update(pair for signs in shown.values() for pair in combinations(signs, 2))
    return kinds


def by_definition(hypotheses, references):
    matches, totals, wanted = [0] * 4, [0] * 4, 0
    for hypothesis, row in zip(hypotheses, references, strict=True):
        own, theirs = (
            grams(hypothesis),
            [grams(each) for each in [e for e in row if any(e.values())] or [{}]],
        )
        for kind in range(4):
            most = reduce(Counter.__or__, (each[kind] for each in theirs))
            matches[kind] += (own[kind] & most).total()
            totals[kind] += own[kind].total()
        wanted += min((each[0].total() for each in theirs), key=lambda n: abs(n - own[0].total()))
    if not all(matches):
        return 0
    precision = math.prod(a / b for a, b in zip(matches, totals, strict=True)) ** 0.25
    return 100 * precision * min(1, math.exp(1 - wanted / totals[0]))


def tier(*items):
    return [{"gloss": gloss, "start": start, "end": end} for gloss, start, end in items]


def in_a_row(steps):
    now, items = 0, []
    for gloss, gap, length in steps:
        items.append((gloss, now + gap, now := now + gap + length))
    return tier(*items)


SENTENCE = {"right": tier(("A", 0, 1), ("B", 1, 2), ("A", 2, 4)), "left": tier(("B", 1, 3))}
steps = st.tuples(st.sampled_from("AB"), st.integers(0, 1), st.integers(0, 2))
signing = st.dictionaries(
    st.sampled_from(["right", "left", "mouth"]), st.lists(steps).map(in_a_row)
)


@given(st.lists(st.tuples(signing, st.lists(signing, min_size=1, max_size=3)), max_size=4))
def test_it_is_the_definition(rows):
    hypotheses, references = zip((SENTENCE, [SENTENCE]), *rows, strict=True)
    found = SCORER.score(hypotheses, references)["signbleu"].score
    assert found == pytest.approx(by_definition(hypotheses, references))


def saved(path, document):
    path.write_text(json.dumps(document))
    return path


def test_the_makers_files_with_several_references_and_systems(cli, tmp_path):
    other = {"both": tier(("C", 0, 1), ("D", 1, 2), ("C", 2, 3))}
    apart = {"right": other["both"], "left": other["both"]}
    references = saved(tmp_path / "ref.json", [[SENTENCE, SENTENCE], [None, other]])
    good = saved(tmp_path / "good.json", [SENTENCE, apart])
    bad = saved(tmp_path / "bad.json", [SENTENCE, {}])
    found = scores(cli, good, bad, "--ref", references, "--metric", "signbleu")
    first, second = (system["signbleu"] for system in found["systems"])
    assert (first["score"], first["low"]) == (100, 100)
    assert second["score"] == pytest.approx(100 / math.e) and 0 < second["p_value"] < 1
    assert first["signature"] == "nrefs:var|bs:1000|seed:16|t:3|c:2|smooth:none|channels:left,right"


def test_the_tiers_of_niasl2021_have_a_map(cli, tmp_path):
    def sample(number, nod):
        tiers = {
            "dominant": SENTENCE["right"],
            "non_dominant": SENTENCE["left"],
            nod: tier(("", 0, 1)),
        }
        spans = {
            name: [Annotation(label=i["gloss"], start=i["start"], end=i["end"]) for i in items]
            for name, items in tiers.items()
        }
        return make_sample(number, text="one text", tiers=spans)

    samples = [sample(0, "Hno"), sample(1, "Hs")]
    data = make_dataset(tmp_path / "data", samples, CorpusInfo(name="niasl2021"))
    nodding = {**SENTENCE, "head": tier(("Hno", 0, 1))}
    output = saved(tmp_path / "hyp.json", [{"id": id, **nodding} for id in ("s001", "s000")])
    arguments = [output, "--ref", data, "--metric", "signbleu"]

    found = scores(cli, *arguments)
    assert found["by_signer"]["signer0"]["signbleu"]["score"] == 100 > found["signbleu"]["score"]
    assert "head=Hno+Hs" in found["signbleu"]["signature"]
    assert found["data"]["target"] == "tiers"
    assert scores(cli, *arguments, "--against", "all-tiers")["signbleu"]["score"] == 100
    hands = ["--channel", "right=dominant", "--channel", "left=non_*"]
    assert scores(cli, *arguments, *hands)["signbleu"]["score"] == 100
    tiers = [each.tiers for each in samples]
    assert SCORER.score(tiers, tiers)["signbleu"].score == 100


@pytest.mark.parametrize(
    ("output", "references", "message"),
    [
        ([{"right": [{"gloss": "A", "start": 0}]}], [SENTENCE], "Sentence 1 of"),
        (["A B"], [SENTENCE], "is not signing on tiers"),
        ([{"hand": SENTENCE["right"]}], [SENTENCE], "share no channel"),
        ([SENTENCE], [{"right": SENTENCE["right"]}], "perfect output would score 0"),
        ([SENTENCE], [SENTENCE, SENTENCE], "has 2 rows"),
        ([{"right": tier(*[("A", 0, n) for n in range(1, 99)])}], [SENTENCE], "the limit is 64"),
    ],
)
def test_refusals(cli, tmp_path, output, references, message):
    files = saved(tmp_path / "hyp.json", output), saved(tmp_path / "ref.json", references)
    outcome = cli("score", files[0], "--ref", files[1], "--metric", "signbleu")
    assert (outcome.status, message in outcome.err) == (1, True), outcome.err


def test_the_real_dialogue(cli, real_data):
    files = [real_data / "signbleu" / f"{name}.json" for name in ("hypotheses", "references")]
    found = scores(cli, files[0], "--ref", files[1], "--metric", "signbleu")["signbleu"]
    assert round(found["score"], 4) == 32.3256 and found["low"] < 32 < 33 < found["high"]

    def repeats(sentence):
        return any(len({i["gloss"] for i in items}) < len(items) for items in sentence.values())

    sides = (json.loads(file.read_bytes()) for file in files)
    plain = [row for row in zip(*sides, strict=True) if not any(map(repeats, row))]
    assert len(plain) == 174
    assert round(SCORER.score(*zip(*plain, strict=True))["signbleu"].score, 4) == 30.2280


def test_case_a_misspelt_channel_and_durations(cli, tmp_path):
    def file(name, case=str, end=lambda n: n + 1):
        items = [{"gloss": case(g), "start": n, "end": end(n)} for n, g in enumerate("ABCDEF")]
        return saved(tmp_path / name, [{"text": "it rains", "right": items, "mouth": items}])

    against = ["--ref", file("ref.json"), "--metric", "signbleu"]
    found = scores(cli, file("lower.json", str.lower), *against, "--lowercase")["signbleu"]
    assert (found["score"], found["signature"].endswith("case:lc")) == (100, True)
    channels = ["--channel", "right", "--channel", "mouth", "--channel", "lfet"]
    assert "lfet takes no tier" in cli("score", file("hyp.json"), *against, *channels).err
    assert "not durations" in cli("score", file("hyp.json", end=lambda n: 0.5), *against).err
