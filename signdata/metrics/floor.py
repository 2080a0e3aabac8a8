"""The sentence that scores best when it is given for every video."""

import random
from collections import Counter
from collections.abc import Sequence

from signdata.metrics.measures import BLEU_ORDERS, bleu
from signdata.metrics.scorer import Scorer
from signdata.metrics.text import are_single_signs, word_splitter

_SENTENCES_TRIED = 8000

Occurrence = tuple[tuple[str, ...], int]


def best_constant_sentence(training_texts: Sequence[str], scorer: Scorer) -> str:
    """The training sentence with the highest BLEU against the training set itself.

    The test set has no say, so its score is one that a system blind to the video really reaches.
    Of single signs, it is the commonest.
    """
    texts = sorted(training_texts)
    if are_single_signs(texts):
        return Counter(texts).most_common(1)[0][0]
    if len(texts) > _SENTENCES_TRIED:
        texts = random.Random(scorer.seed).sample(texts, _SENTENCES_TRIED)
    prepared = [scorer.prepare(text) for text in texts]
    split_words = word_splitter(scorer.tokeniser_for(prepared))
    words = [split_words(text) for text in prepared]
    # The k-th occurrence of an n-gram is matched by every sentence that has a k-th one.
    holders: Counter[Occurrence] = Counter()
    for sentence in words:
        holders.update(_occurrences(sentence))
    reference_length = sum(map(len, words))

    def score(row: int) -> float:
        length = len(words[row])
        matches = [0] * BLEU_ORDERS
        for occurrence in _occurrences(words[row]):
            matches[len(occurrence[0]) - 1] += holders[occurrence]
        totals = [len(texts) * max(length - order, 0) for order in range(BLEU_ORDERS)]
        return bleu([len(texts) * length, reference_length, *matches, *totals])

    return texts[max(range(len(texts)), key=score)]


def _occurrences(words: list[str]) -> list[Occurrence]:
    counts: Counter[tuple[str, ...]] = Counter()
    for order in range(1, BLEU_ORDERS + 1):
        counts.update(zip(*(words[start:] for start in range(order)), strict=False))
    return [(ngram, k) for ngram, count in counts.items() for k in range(count)]
