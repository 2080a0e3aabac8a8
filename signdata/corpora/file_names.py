"""What the names of users' files and folders tell, before any file is opened."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from itertools import islice, product

from signdata.corpora.reader import Role
from signdata.sources import is_archive_name
from signdata.video import VIDEO_SUFFIXES

_SUFFIXES = {
    Role.VIDEO: VIDEO_SUFFIXES | {".gif"},
    Role.KEYPOINTS: {".pose"},
    Role.ATTACHMENT: {".eaf"},
}
USUAL_FOLDER = re.compile(
    r"(raw_)?videos?|clips?|recordings?|media|mp4s?|frames|poses?|keypoints|elan|eafs?|annotations?"
)
TEXT_FOLDER = re.compile(r"elan|eafs?|annotations?|labels|subs|subtitles|srts?|vtts?|captions")
_SUBTITLE_SUBFOLDER = re.compile(
    r"(.*/(?:subs|subtitles|captions|srts?|vtts?))/([a-z]+)(?:[-_]\w+)?(/[^/]+)", re.IGNORECASE
)
ARCHIVE_EXTENSION = re.compile(r"(\.tar)?\.[^.]+$", re.IGNORECASE)
_MOST_PLACES = 30
# ISO 639-1, and the three-letter codes that subtitles often have. `news.mar.vtt` is of March.
_CODES = """
aa ab ae af ak am an ar as av ay az ba be bg bi bm bn bo br bs ca ce ch co cr cs cu cv cy da de dv
dz ee el en eo es et eu fa ff fi fj fo fr fy ga gd gl gn gu gv ha he hi ho hr ht hu hy hz ia id ie
ig ii ik io is it iu iw ja jv ka kg ki kj kk kl km kn ko kr ks ku kv kw ky la lb lg li ln lo lt lu
lv mg mh mi mk ml mn mr ms mt my na nb nd ne ng nl nn no nr nv ny oc oj om or os pa pi pl ps pt qu
rm rn ro ru rw sa sc sd se sg si sk sl sm sn so sq sr ss st su sv sw ta te tg th ti tk tl tn to tr
ts tt tw ty ug uk ur uz ve vi vo wa wo xh yi yo za zh zu
afr amh ara baq ben bos bul cat ces chi cmn cym cze dan deu dut ell eng est eus fas fil fin fra fre
ger gla gle glg gre gsw heb hin hrv hun ice ind isl ita jpn kaz kor lav lit mkd mlt msa nld nno nob
nor pol por ron rum rus slk slo slv spa sqi srp swa swe tgl tha tur ukr urd vie wel yue zho
"""
_LANGUAGES = frozenset(_CODES.split())
# What made the subtitles, sign languages' codes, and languages that are not given by a code above.
_WORDS = """
aligned asr auto captions cc default forced orig sdh sub subs subtitles transcript und whisper
ase asf bfi bzs csl dse fsl gsg ins ise jsl kvk rsl sgg sgn ssp swl tsm
kan mal pan tam tel
arabic catalan chinese czech danish deutsch dutch english español finnish français french german
greek hebrew hindi hungarian indonesian italian italiano japanese korean nederlands norwegian polish
portuguese português russian spanish svenska swedish thai turkish ukrainian vietnamese
"""
_MARKS = frozenset(_WORDS.split())


def unpacked_names(name: str) -> Iterator[str]:
    """Where a file of an archive lands: beside the archive, or in a folder named after it."""
    *folders, file = name.split("/")
    choices = [
        (folder, None, ARCHIVE_EXTENSION.sub("", folder)) if is_archive_name(folder) else (folder,)
        for folder in folders
    ]
    for place in islice(product(*choices), 1, _MOST_PLACES):
        yield "/".join(step for step in (*place, file) if step is not None)


def stem_of(path: str) -> str:
    """A file's name without its folders and its extension, whatever that is."""
    return posixpath.splitext(posixpath.basename(path))[0]


def without_extension(name: str, role: Role = Role.VIDEO) -> str:
    stem, dot, suffix = name.rpartition(".")
    return stem if dot + suffix.lower() in _SUFFIXES[role] else name


def subtitle_readings(name: str, any_word: bool = False) -> list[tuple[str, str | None]]:
    """The videos that a subtitle file may be named after, the longest first, each with a language.

    `talk.de.srt`, `talk.en-GB.srt` and `talk.en.forced.srt` may all belong to `talk`, and with
    `any_word` so may `talk.final.srt`.
    """
    readings: list[tuple[str, str | None]] = [(posixpath.splitext(name)[0], None)]
    for _ in range(2):
        stem, tag = posixpath.splitext(readings[-1][0])
        code = re.split("[-_]", tag[1:].lower())[0]
        is_free = any_word or posixpath.splitext(stem)[1][1:].lower() in _LANGUAGES
        if code not in _LANGUAGES and code not in _MARKS and not (is_free and code.isalpha()):
            break
        readings.append((stem, code if code in _LANGUAGES else readings[-1][1]))
    return readings


def without_language_folder(path: str) -> str:
    """`subs/de/talk` and `subs/en/talk` are two translations, not two sessions."""
    match = _SUBTITLE_SUBFOLDER.fullmatch(path)
    return match[1] + match[3] if match and match[2].lower() in _LANGUAGES else path


class NearbyVideos:
    """Videos, each a name and a fingerprint, for telling apart subtitle files of one name."""

    def __init__(self, videos: Iterable[tuple[str, str | None]]) -> None:
        self._beside = {without_extension(name): content for name, content in videos}
        self._near = {_in_session(stem): self._beside[stem] for stem in sorted(self._beside)}

    def of(self, file: str) -> str | None:
        """The fingerprint of the video that a file is named after, beside it or in its session."""
        untagged = [stem for stem, _ in subtitle_readings(file, any_word=True)]
        near = map(self._near.get, map(_in_session, untagged))
        return next(filter(None, (*map(self._beside.get, untagged), *near)), None)


def _in_session(path: str) -> tuple[str, ...]:
    """`jan/subtitles/talk`, `jan/videos/talk` and `videos/jan/talk` all give `jan`, `talk`."""
    *folders, name = path.split("/")
    kinds = (USUAL_FOLDER, TEXT_FOLDER)
    return *(step for step in folders if not any(k.fullmatch(step.lower()) for k in kinds)), name
