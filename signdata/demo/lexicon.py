"""Invented signs for a small weather forecast. They belong to no real sign language."""

from dataclasses import dataclass
from typing import Literal

Language = Literal["ko", "de", "en"]

# How far each finger is curled, from the thumb to the little finger, and how far they fan out.
HAND_SHAPES = {
    "open": (0.0, 0.0, 0.0, 0.0, 0.0, 1.0),
    "flat": (0.3, 0.0, 0.0, 0.0, 0.0, 0.0),
    "relaxed": (0.3, 0.15, 0.2, 0.25, 0.3, 0.2),
    "fist": (1.0, 1.0, 1.0, 1.0, 1.0, 0.0),
    "point": (1.0, 0.0, 1.0, 1.0, 1.0, 0.3),
    "vee": (1.0, 0.0, 0.0, 1.0, 1.0, 1.5),
    "corner": (0.0, 0.0, 1.0, 1.0, 1.0, 0.2),
    "wings": (0.0, 1.0, 1.0, 1.0, 0.0, 1.4),
    "claw": (0.2, 0.42, 0.42, 0.42, 0.42, 1.2),
}


@dataclass(frozen=True)
class Hand:
    """A wrist in millimetres from the neck; the fingers turn `angle` degrees outward from up."""

    shape: str
    outward: float
    up: float
    angle: float


@dataclass(frozen=True)
class Sign:
    """A stroke of the dominant hand. The other hand rests, mirrors it, or holds its start."""

    start: Hand
    end: Hand
    other_hand: Literal["rests", "mirrors", "holds"] = "rests"
    signal: str | None = None  # one of NIASL2021's non-manual tiers


@dataclass(frozen=True)
class Word:
    phrases: dict[Language, str]
    glosses: dict[Language, str]
    sign: Sign
    express: str = "s"  # NIASL2021's letter for the kind of gloss


def _word(korean: str, german: str, english: str, sign: Sign) -> Word:
    """Each language is given as "phrase=GLOSS"."""
    entries: dict[Language, str] = {"ko": korean, "de": german, "en": english}
    return Word(
        {language: entry.split("=")[0] for language, entry in entries.items()},
        {language: entry.split("=")[1] for language, entry in entries.items()},
        sign,
    )


# fmt: off
TIMES = (
    _word("오늘=오늘1", "heute=HEUTE", "Today=TODAY",
          Sign(Hand("fist", 130, -170, -15), Hand("fist", 110, -290, -25), "mirrors", "Hno")),
    _word("내일=내일1", "morgen=MORGEN", "Tomorrow=TOMORROW",
          Sign(Hand("corner", 200, 40, -15), Hand("corner", 270, 10, 20))),
    _word("오늘 밤=밤1", "in der nacht=NACHT", "Tonight=TONIGHT",
          Sign(Hand("flat", 170, 70, -45), Hand("flat", 130, 130, -70), "mirrors", "Mmo")),
    _word("주말에=주말1", "am wochenende=WOCHENENDE", "The weekend=WEEKEND",
          Sign(Hand("wings", 90, -200, -10), Hand("wings", 230, -200, 25), "mirrors")),
)
PLACES = (
    _word("북쪽에=북쪽1", "im norden=NORD", "to the north=NORTH",
          Sign(Hand("point", 240, 140, 0), Hand("point", 230, 250, 0))),
    _word("남쪽에=남쪽1", "im süden=SUED", "to the south=SOUTH",
          Sign(Hand("flat", 280, -240, 130), Hand("flat", 290, -350, 150))),
    _word("섬에=섬1", "auf den inseln=INSEL", "to the islands=ISLAND",
          Sign(Hand("fist", 60, -290, -20), Hand("open", 60, -90, -20), "holds")),
    _word("해안에=해안1", "an der küste=KUESTE", "to the coast=COAST",
          Sign(Hand("flat", -40, -130, -95), Hand("flat", -150, -110, -75))),
    _word("산지에=산1", "in den bergen=BERG", "to the hills=HILL",
          Sign(Hand("flat", 190, -190, -35), Hand("flat", 125, -130, -38), "mirrors")),
)
STRENGTHS = (
    _word("강한=강하다1#팔뚝", "starker=STARK", "strong=STRONG",
          Sign(Hand("fist", 320, 0, 5), Hand("fist", 310, 110, -25), "mirrors", "Ci")),
    _word("약한=약하다1", "leichter=LEICHT", "light=LIGHT",
          Sign(Hand("corner", 40, -130, -10), Hand("corner", 20, -60, -30), signal="Tbt")),
)
WEATHERS = (
    _word("비=비1", "regen=REGEN", "rain=RAIN",
          Sign(Hand("open", 260, 10, 165), Hand("open", 250, -130, 175), "mirrors")),
    _word("눈=눈1", "schneefall=SCHNEE", "snow=SNOW",
          Sign(Hand("vee", 250, 30, 15), Hand("vee", 260, -90, -10), "mirrors")),
    _word("햇볕=해1", "sonnenschein=SONNE", "sunshine=SUN",
          Sign(Hand("open", 200, 170, 0), Hand("open", 270, 200, 25), "mirrors", "Mctr")),
    _word("바람=바람1", "wind=WIND", "wind=WIND",
          Sign(Hand("open", 190, -130, 30), Hand("open", 230, -120, 70), signal="Mo1")),
    _word("안개=안개1", "nebel=NEBEL", "fog=FOG",
          Sign(Hand("open", 130, 10, -45), Hand("open", 60, 30, -25), signal="EBf")),
    _word("서리=서리1", "frost=FROST", "frost=FROST",
          Sign(Hand("claw", -50, -170, -40), Hand("claw", -90, -130, -35), "mirrors", "Hs")),
)

DATE = Sign(Hand("point", 200, -60, 0), Hand("vee", 200, -150, 0), "mirrors")
SPELLING = Sign(Hand("wings", 240, -40, 0), Hand("corner", 290, -40, 10))
NUMBER = Sign(Hand("vee", 120, -140, 0), Hand("open", 220, -140, 0))
# fmt: on
