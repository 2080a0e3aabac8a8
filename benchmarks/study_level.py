"""How often a comparison finds a difference where there is none, on simulated ratings.

`python -m benchmarks.study_level` prints the table in docs/study.md.
"""

from collections.abc import Sequence

import numpy as np

from signdata.study.analysis import LEVEL, analyse_ratings
from signdata.study.design import Trial, deal
from signdata.study.questions import QUALITY
from signdata.study.ratings import Rating

# Most answers are 5 to 7, as in NIASL2021's study.
_THRESHOLDS = (-3.6, -2.8, -1.9, -1.0, 0.0, 1.3)


def simulated_ratings(
    seed: int,
    raters: int = 9,
    items: int = 50,
    effect: float = 0.0,
    video_deviation: float = 0.0,
    questions: Sequence[str] = QUALITY,
) -> list[Rating]:
    """A planned study of the conditions `a` and `b`, of which `a` is better by `effect` logits."""
    random = np.random.default_rng(seed)
    stimuli = [Trial(item=f"s{item}", condition=name) for item in range(items) for name in "ab"]
    ease = dict(
        zip((each.item for each in stimuli[::2]), random.normal(0, 0.6, items), strict=True)
    )
    worth = {
        each: ease[each.item] + effect * (each.condition == "a") + random.normal(0, video_deviation)
        for each in stimuli
    }
    ratings = []
    for rater, trials in deal(stimuli, raters, seed).items():
        leniency = random.normal(0, 0.8)
        for trial in trials:
            felt = (
                worth[trial] + leniency + random.logistic() + random.normal(0, 0.6, len(questions))
            )
            answers = (
                np.searchsorted(_THRESHOLDS, felt) + 1 if "added" not in questions else felt < 0
            )
            given = dict(zip(questions, map(int, answers), strict=True))
            ratings.append(Rating(rater, trial.item, trial.condition, given))
    return ratings


def main(studies: int = 1000) -> None:
    for raters, items, video_deviation, questions in [
        (9, 50, 0.0, QUALITY),
        (4, 20, 0.0, QUALITY),
        (4, 10, 0.0, QUALITY),
        (4, 50, 0.0, ("added",)),
        (9, 50, 0.6, QUALITY),
    ]:
        simulated = (
            simulated_ratings(seed, raters, items, 0, video_deviation, questions)
            for seed in range(studies)
        )
        ps = [analyse_ratings(ratings).comparisons[0].p for ratings in simulated]
        rejected = sum(p <= LEVEL for p in ps if p is not None)
        print(
            f"{raters} raters, {items} items, videos vary by {video_deviation}, {questions[0]}: "
            f"{rejected / studies:.1%} of {studies} reject; {ps.count(None)} give no p",
            flush=True,
        )


if __name__ == "__main__":
    main()
