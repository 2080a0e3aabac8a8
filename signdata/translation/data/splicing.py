"""New sentences for `sem2text`, pieced together from the training sentences.

The teacher gives any sentence a vector, so a clumsy one is as true an example as a real one. They
teach the decoder to read the vector, where a few thousand real ones let it recite them.
"""

import random
from collections import defaultdict
from collections.abc import Iterable

from signdata.translation.data.text_stream import Line

_JUMP_CHANCE = 0.2
_TRIES_PER_SENTENCE = 20


def splice(lines: Iterable[Line], most: int) -> list[Line]:
    """Follow a sentence, now and then jumping to another place that has the same word."""
    known = set(lines)
    sentences = [(language, text.split()) for language, text in sorted(known)]
    places: dict[tuple[str, str], list[tuple[list[str], int]]] = defaultdict(list)
    for language, words in sentences:
        for position, word in enumerate(words):
            places[language, word].append((words, position))
    longest = max(len(words) for _, words in sentences)

    # Not the run's seed: runs that share a cache of the teacher's vectors then share these too.
    rng = random.Random(0)
    made: list[Line] = []
    for _ in range(_TRIES_PER_SENTENCE * len(sentences)):
        if len(made) == most:
            break
        language, words = rng.choice(sentences)
        position = 0
        walked: list[str] = []
        while position < len(words) and len(walked) <= longest:
            walked.append(words[position])
            if rng.random() < _JUMP_CHANCE:
                words, position = rng.choice(places[language, words[position]])
            position += 1
        line = language, " ".join(walked)
        if len(walked) <= longest and line not in known:
            known.add(line)
            made.append(line)
    return made
