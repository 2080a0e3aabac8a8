from itertools import pairwise

from signdata.translation import evaluate, train
from signdata.translation.data.splicing import splice
from tests.translation.task import changed, tiny, write_task

LINES = [
    ("de", "morgen regen im norden"),
    ("de", "heute sonne im süden"),
    ("en", "the rain im sorry"),
]


def test_sentences_are_crossed_at_a_shared_word_within_their_language():
    assert sorted(splice(LINES, 100)) == [
        ("de", "heute sonne im norden"),
        ("de", "morgen regen im süden"),
    ]


def test_spliced_sentences_are_new_bounded_and_independent_of_the_order():
    lines = [("en", " ".join(str(n * step % 7) for step in range(2 + n % 9))) for n in range(60)]
    made = splice(lines, 50)
    assert made == splice(reversed(lines), 50)
    assert len(set(made) - set(lines)) == len(made) == 50
    neighbours = {pair for _, text in lines for pair in pairwise(text.split())}
    for _, text in made:
        assert len(text.split()) <= 10
        assert set(pairwise(text.split())) <= neighbours


def test_splicing_teaches_sem2text_sentences_that_it_was_never_given(teacher, tmp_path):
    def few(samples, features):
        return [changed(each, split="unassigned") for each in samples[:40]] + samples[40:]

    data = write_task(tmp_path / "data", change=few)
    scores = {}
    for spliced in (0, 100):
        config = tiny(sem={"teacher": teacher, "spliced": spliced})
        run = train(data, tmp_path / str(spliced), system="sem2text", config=config)
        scores[spliced] = evaluate(run, data, "unassigned").scores["chrf"].score
        assert len(run.training_texts()) == 8
    assert scores[100] > scores[0] + 20
