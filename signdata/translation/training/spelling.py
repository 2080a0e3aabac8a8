"""How much of the training data a run's vocabularies lose as unknown."""

from __future__ import annotations

import logging
from collections import Counter
from itertools import chain

import numpy as np

from signdata.errors import SigndataError, some_of
from signdata.translation.data.examples import Examples
from signdata.translation.training.material import Material
from signdata.translation.vocabulary import Vocabulary

log = logging.getLogger(__name__)

_MOST_UNKNOWN = 0.05


def check_pretrained_tokens(examples: Examples, vocabulary: Vocabulary, decoder: str) -> None:
    share = float(np.mean(np.concatenate(examples.targets) == vocabulary.unknown))
    message = f"{decoder} cannot spell {share:.1%} of the training text's tokens."
    if share > _MOST_UNKNOWN:
        raise SigndataError(f"{message} Choose a decoder that knows this language, or 'sltr'.")
    if share:
        log.warning("%s", message)


def check_words(material: Material, vocabulary: Vocabulary) -> int:
    """The number lost. In words, since SentencePiece makes one token of several unknown ones."""
    texts, language = material.text_splits["train"].texts, material.languages[0]
    words = Counter(chain.from_iterable(map(str.split, texts)))
    lost = Counter(
        {
            word: count
            for word, count in words.items()
            if vocabulary.unknown in vocabulary.target(word, language)
        }
    )
    if not lost:
        return 0
    loss, earlier = _describe(lost, words, "words"), material.earlier
    if earlier is None or not earlier.config.writes_text:
        cure = "Raise text.vocabulary_size, or set text.tokens to 'bpe'."
        log.warning("The vocabulary %s, so they are never written. %s", loss, cure)
        return lost.total()
    # A capped vocabulary lost some words in its own run too, which must not bar training on.
    old = set(chain.from_iterable(map(str.split, earlier.training_texts() or ())))
    new = sum(count for word, count in lost.items() if word not in old)
    _judge_inherited(f"The vocabulary of {earlier.path} {loss}.", new / words.total())
    return lost.total()


def check_glosses(material: Material) -> int:
    """The number lost. Only an inherited vocabulary can lack any."""
    if material.earlier is None or not material.glosses:
        return 0
    glosses = Counter(chain.from_iterable(material.splits["train"].glosses()))
    lost = Counter({gloss: glosses[gloss] for gloss in sorted(glosses.keys() - material.glosses)})
    if lost:
        message = (
            f"The vocabulary of {material.earlier.path} {_describe(lost, glosses, 'glosses')}."
        )
        _judge_inherited(message, lost.total() / glosses.total())
    return lost.total()


def _describe(lost: Counter[str], every: Counter[str], what: str) -> str:
    commonest = some_of([name for name, _ in lost.most_common()], 3)
    return (
        f"cannot spell {lost.total():,} of the {every.total():,} {what} in training ({commonest})"
    )


def _judge_inherited(message: str, share: float) -> None:
    if share > _MOST_UNKNOWN:
        raise SigndataError(
            f"{message} Leave start_from out, or train that run on these data sets too."
        )
    log.warning("%s", message)
