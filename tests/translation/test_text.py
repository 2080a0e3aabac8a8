import tracemalloc

import pytest

from signdata.errors import SigndataError
from signdata.translation.data.text_stream import TextStream
from signdata.translation.vocabulary import OwnVocabulary, normalise

SENTENCES = ["die höchsttemperaturvorhersagekarte zeigt ½ grad", "내일 눈이 옵니다 ."]


@pytest.mark.parametrize("tokens", ["bpe", "words", "characters"])
def test_a_vocabulary_gives_its_text_back_unchanged(tokens):
    vocabulary = OwnVocabulary.learn(SENTENCES, ["de", "ko"], tokens, 200)
    for text in SENTENCES:
        start, *body, end = vocabulary.target(text, "ko")
        assert (start, end) == (vocabulary.starts["ko"], vocabulary.end)
        assert not set(body) & set(vocabulary.banned)
        assert vocabulary.decode(body) == text
    assert vocabulary.starts["de"] not in vocabulary.target("<2de>", "ko")


def test_too_small_a_vocabulary_says_what_is_needed():
    with pytest.raises(SigndataError, match="vocabulary_size to well over"):
        OwnVocabulary.learn(SENTENCES, ["de"], "bpe", 10)


def test_normalising_composes_and_keeps_case_on_request():
    assert normalise(" Scho\u0308n\t\nSO ", lowercase=True) == "schön so"
    assert normalise("Scho\u0308n", lowercase=False) == "Schön"


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    folder = tmp_path_factory.mktemp("text")
    for language in ("de", "en"):
        lines = (f"{language} {number} {'wort ' * 150}\n" for number in range(30_000))
        (folder / language).write_text("".join(lines))
    return TextStream({language: folder / language for language in ("de", "en")})


def test_an_epoch_has_every_line_once_with_a_fraction_of_the_text_in_memory(large):
    seen = []
    tracemalloc.start()
    for start in range(0, large.sentences, 700):
        seen += [hash(line) for line in large.lines(0, 0, start, start + 700)]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(seen) == len(set(seen)) == 60_000
    assert peak < 20e6  # of 46 MB


def test_batches_mix_languages_and_depend_on_their_place_alone(large):
    batch = large.lines(0, 1, 40_000, 40_064)
    assert {language for language, _ in batch} == {"de", "en"}
    assert large.lines(0, 2, 40_000, 40_064) != batch
    assert large.lines(0, 1, 40_000, 40_064) == batch


def test_untidy_text_reads_like_clean_text(tmp_path):
    (tmp_path / "text").write_bytes("\ufeff\r\neins\r\n\r\n  zwei \r\n\u00a0\r\ndrei".encode())
    stream = TextStream({"de": tmp_path / "text"})
    assert sorted(text for _, text in stream.lines(0, 0, 0, 9)) == ["drei", "eins", "zwei"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("schön".encode("latin-1"), "not UTF-8"),
        ("rain".encode("utf-16-le"), "NUL"),
        (b"\n\n", "no line"),
        pytest.param(b"x" * 200_000, "a line of over", id="one endless line"),
    ],
)
def test_unusable_text_is_refused(tmp_path, content, message):
    (tmp_path / "text").write_bytes(content)
    with pytest.raises(SigndataError, match=message):
        TextStream({"de": tmp_path / "text"})
