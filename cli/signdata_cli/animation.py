"""The demo's signer in the terminal: each character cell shows two pixels."""

import time

import cv2
from rich.color import Color
from rich.live import Live
from rich.style import Style
from rich.text import Text

from signdata.demo.camera import Camera
from signdata.demo.drawing import Image, draw
from signdata.demo.grammar import Sentence
from signdata.demo.motion import perform
from signdata_cli.output import console

_FPS, _FRAMES = 15, 45
_MOST_ROWS = 30
_OVERSAMPLING = 4


def play(sentence: Sentence) -> None:
    rows = min(_MOST_ROWS, console.height - 6, console.width // 2)
    if rows < 12:
        return
    performance = perform(sentence.words, _FPS, frames=_FRAMES)
    side = 2 * rows
    film = draw(performance, Camera(side * _OVERSAMPLING, side * _OVERSAMPLING))
    with Live(console=console, auto_refresh=False) as live:
        started = time.monotonic()
        for number, frame in enumerate(film):
            now = number / _FPS
            picture = _cells(cv2.resize(frame, (side, side), interpolation=cv2.INTER_AREA))
            for gloss, (start, end) in zip(sentence.glosses("en"), performance.spans, strict=True):
                if start <= now:
                    picture.append(f"{gloss} ", "bold yellow" if now <= end else "dim")
            live.update(picture, refresh=True)
            time.sleep(max(started + now - time.monotonic(), 0))
    console.print(sentence.text("en"), end="\n\n")


def _cells(image: Image) -> Text:
    text = Text(no_wrap=True)
    for upper, lower in zip(image[::2].tolist(), image[1::2].tolist(), strict=True):
        for top, bottom in zip(upper, lower, strict=True):
            text.append("▀", Style.from_color(Color.from_rgb(*top), Color.from_rgb(*bottom)))
        text.append("\n")
    return text
