"""ELAN files of long recordings: a sample for each annotation of the sentence tiers."""

import posixpath
import re
import shlex
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import permutations, product
from typing import Any

from signdata.corpora import cells
from signdata.corpora.elan_links import describe_views, doubtful_links, find_copies
from signdata.corpora.elan_overview import overview
from signdata.corpora.file_names import without_extension
from signdata.corpora.matches import Cell
from signdata.corpora.own_recordings import (
    OwnRecordings,
    id_prefix,
    short_names,
    split_by_folder,
)
from signdata.corpora.reader import (
    ClipFinder,
    Found,
    OptionsNeededError,
    Origin,
    Outline,
    Rejected,
    Remark,
    Role,
    Row,
    TierCut,
    address_of,
    path_of,
)
from signdata.errors import SigndataError, some_of
from signdata.formats.elan import TIER_TYPES, describe_tiers
from signdata.schema import Clip, Sample, Span, TierFile
from signdata.schema.tiers import Media, Tier

_EXAMPLES = 20
_NAME_THEM = "Set the tiers' participants in ELAN, or give them as in --participant '*_A=anna'."

_Whose = Mapping[str, str | None]
"""The participant of each tier."""


class ElanCorpus(OwnRecordings):
    name = "elan"
    expects = "ELAN files (.eaf) that have the tiers named by --sentences"
    links = True

    def __init__(
        self,
        *,
        language: str | None = None,
        sign_language: str | None = None,
        title: str = "",
        fps: float | None = None,
        shared_files: bool = False,
        sentences: str | Sequence[str] = (),
        glosses: str | Sequence[str] = (),
        cameras: Mapping[str, str] | Sequence[str] = (),
        participants: Mapping[str, str] | Sequence[str] = (),
    ) -> None:
        """Names of tiers, participants and videos may hold `*`.

        `cameras` gives the video that shows a participant, or that of a sentence tier.
        `participants` gives the participant of tiers that name none.
        """
        super().__init__(language, sign_language, title, fps, shared_files)
        self._sentences = [sentences] if isinstance(sentences, str) else list(sentences)
        self._glosses = [glosses] if isinstance(glosses, str) else list(glosses)
        self._cameras = cells.pairs(cameras, "--camera", "WHO=VIDEO")
        self._participants = cells.pairs(participants, "--participant", "TIER=NAME")
        self.only_explains = not self._sentences

    def recognises(self, name: str) -> bool:
        return name.lower().endswith(".eaf")

    def outline(self, file: TierFile) -> Outline:
        """With all of the sentence tiers, and a few examples of the others."""
        labels, examples = {}, _EXAMPLES if self.only_explains else 0
        for name, own in file.ranges.items():
            taken = own if _fits(name, self._sentences) else own[:examples]
            times = file.times[taken.start : taken.stop].tolist()
            rows = zip(times, file.labels[taken.start : taken.stop], strict=True)
            labels[name] = [(start, end, label) for (start, end), label in rows]
        return super().outline(file)._replace(labels={n: own for n, own in labels.items() if own})

    def read_tables(self, found: Found) -> Iterator[Row | Rejected | Remark]:
        names = found.names(Role.ATTACHMENT)
        if originals := [name for name in names if not found.outline(name).exported]:
            reason = "it is an export. To bring back its corrections, give its folder by itself."
            yield from (Rejected(name, reason) for name in sorted({*names} - {*originals}))
        names, stored = originals or names, found.stored()
        copies = {} if self.only_explains else find_copies(found, names)
        yield from (Remark(name, f"a copy of {first}.") for name, first in copies.items())
        known = {name: own[0].metadata["recording"] for name, own in stored.items()}
        files = short_names([name for name in names if name not in copies], known)
        outlines = [found.outline(name) for name in files]
        tiers = {tier.name for outline in outlines for tier in outline.tiers}
        if outlines and self.only_explains:
            raise overview(outlines)
        patterns = {"--sentences": self._sentences, "--glosses": self._glosses}
        for flag, own in (patterns | {"--participant": list(self._participants)}).items():
            for pattern in own if outlines else ():
                if not any(_fits(tier, [pattern]) for tier in tiers):
                    raise OptionsNeededError(
                        f"{flag} {pattern} fits no tier. There are {some_of(sorted(tiers), 40)}."
                    )
        for outline in outlines:
            self._refuse_doubled_glosses(outline)
            self._refuse_halved_glosses(outline)
        people = {who for each in outlines for who in self._participant_of(each).values() if who}
        for who in self._cameras if outlines else ():
            if not any(_fits(name, [who]) for name in tiers | people):
                raise OptionsNeededError(
                    f"--camera {who}=... fits no participant and no tier. There are "
                    f"{some_of([*sorted(people), *sorted(tiers)], 40)}."
                )
        for (name, short), outline in zip(files.items(), outlines, strict=True):
            try:
                yield from list(self._rows(name, short, outline, stored.get(name, ())))
            except SigndataError as error:
                yield Rejected(name, str(error))

    def clip_finder(self, origins: Sequence[Origin], found: Found) -> ClipFinder:
        clips_of = super().clip_finder(origins, found)
        files = sorted({origin.file for origin in origins} & {*found.names(Role.ATTACHMENT)})
        findings = doubtful_links(found, files, shared=self.shared_files)

        def clips(origin: Origin, lacking: Callable[[str], None]) -> list[Clip]:
            if finding := findings.get(origin.file):
                lacking(finding)
            return clips_of(origin, lacking)

        return clips

    def _address(self, found: Found, cell: Cell) -> str | None:
        try:
            links = found.outline(cell.table).media
        except KeyError:  # A subset has no record of its files.
            return None
        return next((address_of(link) for link in links if path_of(link) == cell.text), None)

    def _refuse_halved_glosses(self, outline: Outline) -> None:
        """`right_A` is to `right_B` as `text_A` is to `text_B`, so both or neither hold glosses.

        A signer with as many gloss tiers lacks none: `left_B` may be the dominant hand's.
        """
        whose = self._participant_of(outline)
        filled = [tier.name for tier in outline.tiers if tier.annotations]
        sentences = [name for name in filled if _fits(name, self._sentences)]
        named = [name for name in whose if _fits(name, self._glosses)]
        others = [name for name in filled if name not in (*named, *sentences)]
        counts = Counter(whose[name] for name in named)
        for ours, theirs in permutations(sentences, 2):
            people = whose[ours], whose[theirs]
            if counts[people[0]] <= counts[people[1]]:
                continue
            marks = _difference(ours, theirs), _difference(*people)
            for gloss, twin in product(named, others):
                if (whose[gloss], whose[twin]) == people and _difference(gloss, twin) in marks:
                    raise OptionsNeededError(
                        f"--glosses fits {gloss} but not {twin}, so the sentences of {theirs} "
                        f"would lack those glosses. Add --glosses {shlex.quote(twin)} or, if you "
                        f"do not want those sentences, leave {theirs} out of --sentences."
                    )

    def _refuse_doubled_glosses(self, outline: Outline) -> None:
        """A `*` may also catch a tier that restates each gloss, such as in English."""
        for tier in outline.tiers:
            if (
                tier.annotations
                and tier.constraint == "Symbolic_Association"
                and tier.name not in self._glosses
                and all(_fits(name, self._glosses) for name in (tier.name, tier.parent or ""))
            ):
                raise OptionsNeededError(
                    f"--glosses fits both {tier.parent} and {tier.name}, which only labels that "
                    "tier's signs again, so they would count twice. Narrow the pattern or, if you "
                    f"mean both, add --glosses {shlex.quote(tier.name)}."
                )

    def _participant_of(self, outline: Outline) -> dict[str, str | None]:
        """A tier that names none has its parent's."""
        tiers = {tier.name: tier for tier in outline.tiers}

        def own(tier: Tier) -> str | None:
            given = (
                who for pattern, who in self._participants.items() if _fits(tier.name, [pattern])
            )
            return next(given, tier.participant and unicodedata.normalize("NFC", tier.participant))

        return {name: next(filter(None, map(own, _lineage(name, tiers))), None) for name in tiers}

    def _rows(
        self, name: str, short: str, outline: Outline, stored: Sequence[Origin]
    ) -> Iterator[Row | Rejected]:
        sentences = [tier.name for tier in outline.tiers if _fits(tier.name, self._sentences)]
        if not sentences:
            tiers = some_of([tier.name for tier in outline.tiers], 10)
            raise SigndataError(f"no tier fits --sentences. It has {tiers}.")
        whose = self._participant_of(outline)
        people = Counter(whose[tier] for tier in sentences)
        for tier in sentences:
            signer, rivals = whose[tier], _rivals(tier, sentences, whose, outline)
            several = bool(rivals) or len(set(filter(None, whose.values()))) > 1
            own = self._tiers_of(tier, rivals, several, whose, outline)
            cut = TierCut(name, Span(), tuple(t.name for t in own))
            cut = cut._replace(glosses=tuple(t.name for t in own if _fits(t.name, self._glosses)))
            if not cut.glosses and outline.labels.get(tier):
                self._refuse_stray_glosses(tier, set(people), whose, outline)
            if outline.labels.get(tier):
                _refuse_mixed_glosses(tier, [t for t in own if t.name in cut.glosses], whose)
            lacks = {}
            if self._glosses and not cut.glosses:
                tiers = some_of([each.name for each in own], 10)
                lacks["glosses"] = f"--glosses fits none of its signer's tiers: {tiers}."
            strangers = [*rivals, *(other for other in sentences if whose[other] != signer)]
            videos, origin = self._videos(tier, strangers, several, whose, outline.media)
            shared = videos | {"recording": short, "tier": tier, TIER_TYPES: describe_tiers(own)}
            by_signer, by_tier = "_".join(filter(None, [short, signer])), f"{short}_{tier}"
            # A tier's samples keep their ids when its signer gains or loses another such tier.
            known = (id_prefix(each.id) for each in stored if each.metadata["tier"] == tier)
            prefix = next((each for each in known if each in (by_signer, by_tier)), None)
            prefix, starts = (
                prefix or (by_tier if people[signer] > 1 else by_signer),
                Counter[int](),
            )
            annotations = outline.labels.get(tier, ())
            # A tier that is blank throughout only parts the glosses into sentences.
            needs_text = not cut.glosses or any(label.strip() for *_, label in annotations)
            for start, end, label in annotations:
                starts[first := round(start * 1000)] += 1
                sample_id = f"{prefix}_{first:08}" + f"_{starts[first]}" * (starts[first] > 1)
                span = Span(start, end).shifted(origin)
                if fault := _fault(span, needs_text and not label.strip()):
                    yield Rejected(
                        name, f"the annotation at {start:g} s on {tier} {fault}.", id=sample_id
                    )
                    continue
                sample = Sample(
                    id=sample_id,
                    split=split_by_folder(name),
                    text=label.strip() or None,
                    language=self.info.language,
                    signer=signer,
                    duration=span.length,
                    metadata={"start": span.start, "end": span.end, **shared},
                )
                yield Row(sample, name, lacks=lacks, tiers=cut._replace(span=Span(start, end)))

    def _tiers_of(
        self, sentence: str, rivals: list[str], several: bool, whose: _Whose, outline: Outline
    ) -> list[Tier]:
        """Those of its participant, and those of nobody, such as comments."""
        tiers = {tier.name: tier for tier in outline.tiers}
        roots = {name: _lineage(name, tiers)[-1].name for name in tiers}
        signer, own = whose[sentence], []
        for name, tier in tiers.items():
            if signer and whose[name]:
                if whose[name] != signer:
                    continue
            elif roots[name] != roots[sentence]:
                if roots[name] in {roots[rival] for rival in rivals}:
                    continue
                if several and tier.annotations and (_fits(name, self._glosses) or not signer):
                    raise SigndataError(
                        f"it has several signers' tiers, and does not say whether {name} goes with "
                        f"{sentence}. {_NAME_THEM}"
                    )
            own.append(tier)
        return own

    def _refuse_stray_glosses(
        self, sentence: str, signers: set[str | None], whose: _Whose, outline: Outline
    ) -> None:
        """A participant with glosses and no sentences may be this one, spelled another way."""
        for name, count, *_ in outline.tiers:
            if count and _fits(name, self._glosses) and whose[name] not in signers:
                raise SigndataError(
                    f"{sentence} is {whose[sentence]}'s, who has no gloss tier, and {name} is "
                    f"{whose[name]}'s, who has no sentence tier. {_NAME_THEM}"
                )

    def _videos(
        self, tier: str, strangers: list[str], several: bool, whose: _Whose, media: Sequence[Media]
    ) -> tuple[dict[str, Any], float]:
        """The metadata that names a tier's videos, and the main one's offset."""
        links = {path: link for link in media if (path := path_of(link))}

        def showing(sentence: str) -> str | None:
            for who, pattern in self._cameras.items():
                if _fits(sentence, [who]) or _fits(whose[sentence] or "", [who]):
                    fitting = [path for path in links if _ends_like(path, pattern)]
                    if links and len(fitting) != 1:
                        raise SigndataError(
                            f"--camera {who}={pattern} fits {len(fitting)} of its videos: "
                            f"{some_of(links)}."
                        )
                    return next(iter(fitting), None)
            return None

        main = showing(tier)
        # Another signer's camera is no view of this one.
        others = set(map(showing, strangers)) - {main}
        if main is None and (len(links) == 1 or not several):
            main = next((path for path in links if path not in others), None)
        return describe_views(links, main, others)


def _fits(name: str, patterns: Sequence[str]) -> bool:
    name = unicodedata.normalize("NFC", name)
    parts = (unicodedata.normalize("NFC", pattern).split("*") for pattern in patterns)
    return any(re.fullmatch(".*".join(map(re.escape, own)), name, re.DOTALL) for own in parts)


def _difference(one: str | None, other: str | None) -> tuple[str, ...]:
    """Two names without what they begin and end in alike."""
    names = [one or "", other or ""]
    for _ in range(2):
        shared = len(posixpath.commonprefix(names))
        names = [name[shared:][::-1] for name in names]
    return tuple(names)


def _refuse_mixed_glosses(sentence: str, glosses: list[Tier], whose: _Whose) -> None:
    """`right_A` goes with `text_A` by its name, so `right_B` is another's unless it says whose."""
    marks = _words(sentence)
    for ours, theirs in permutations(glosses, 2):
        one, other = _words(ours.name), _words(theirs.name)
        is_twin = set() < one - other <= marks and not other - one <= marks
        if is_twin and theirs.annotations and not whose[theirs.name]:
            raise SigndataError(
                f"{ours.name} is named like {sentence}, but {theirs.name} could be the same "
                "signer's or another's. If it is another's, leave it out of --glosses. If the file "
                "has one signer, add --participant '*=NAME'."
            )


def _words(name: str) -> set[str]:
    """`GlossL S1` has `Gloss`, `L`, `S` and `1`."""
    return set(re.findall(r"[^\W\d_]+|\d+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name)))


def _ends_like(path: str, pattern: str) -> bool:
    """In as many steps as the pattern has, with or without the extension."""
    tail = "/".join(path.split("/")[-1 - pattern.count("/") :])
    return any(_fits(name, [pattern]) for name in (path, tail, without_extension(tail)))


def _lineage(name: str, tiers: Mapping[str, Tier]) -> list[Tier]:
    """A tier, its parent, and so on."""
    line = [tiers[name]]
    while (parent := tiers.get(line[-1].parent or "")) and parent not in line:
        line.append(parent)
    return line


def _rivals(sentence: str, sentences: list[str], whose: _Whose, outline: Outline) -> list[str]:
    """Others' sentence tiers. Two that name nobody are one person's if their boundaries agree."""
    times = {name: [row[:2] for row in outline.labels.get(name, ())] for name in sentences}
    signer = whose[sentence]
    return [
        name
        for name, own in times.items()
        if own and (whose[name] != signer or (not signer and own != times[sentence]))
    ]


def _fault(span: Span, lacks_text: bool) -> str | None:
    if span.start < 0:
        return "begins before its video does"
    return "has no length" if not span.length else "is empty" if lacks_text else None
