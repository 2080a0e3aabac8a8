from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from signdata.errors import SigndataError, UsageError
from signdata.selection import Selection
from signdata_cli.options import AsJson, DataSet, Output, TrackName, with_selection
from signdata_cli.output import print_json, print_table, printable, say
from signdata_cli.scores import print_evaluation, with_scorer

app = typer.Typer()

RunFolder = Annotated[Path, typer.Argument(metavar="RUN", help="A folder that `train` wrote.")]
Beams = Annotated[int | None, typer.Option(help="Width of the search; default: the run's.")]
LengthPenalty = Annotated[float | None, typer.Option(help="Default: the best on validation.")]
Language = Annotated[str | None, typer.Option(help="What a multilingual run writes, such as de.")]
Ensemble = Annotated[
    list[Path] | None,
    typer.Option(metavar="RUN", help="Another run that translates together with RUN; repeatable."),
]
Device = Annotated[str, typer.Option(help="auto, cpu or cuda.")]


@app.command()
@with_selection
def train(
    datasets: Annotated[list[Path], typer.Argument(metavar="DIR...", help="Converted data sets.")],
    output: Output,
    selection: Selection,
    input: Annotated[
        str | None,
        typer.Option(help="Features, a track, keypoints or glosses; default: the only one."),
    ] = None,
    system: Annotated[
        str | None,
        typer.Option(
            help="sign2(sem+text) (default), sign2sem2text, sign2text, gloss2text, sign2sem "
            "or sem2text."
        ),
    ] = None,
    preset: Annotated[str | None, typer.Option(help="small (default) or paper.")] = None,
    config: Annotated[
        Path | None, typer.Option(help="TOML or JSON settings that change the preset.")
    ] = None,
) -> None:
    """Train a translation model. Repeat the command to resume."""
    from signdata import translation

    run = translation.train(
        datasets,
        output,
        system=system,
        input=input,
        preset=preset,
        config=config,
        selection=selection,
    )
    if translation.processes.rank() == 0:
        rows = [
            [
                stage,
                kept.step,
                ", ".join(f"{name} {score:.2f}" for name, score in kept.scores.items()),
            ]
            for stage, kept in run.best.items()
        ]
        print_table(["Stage", "Step kept", "On validation"], rows, title=f"Trained {run.path}")


@app.command()
@with_selection
def translate(
    run: RunFolder,
    source: Annotated[
        Path,
        typer.Argument(
            metavar="INPUT",
            help="A video, a .pose file, a folder of them or of frames, or a data set.",
        ),
    ],
    selection: Selection,
    start: Annotated[
        str | None, typer.Option(metavar="TIME", help="Where to begin: 62.5 (seconds) or 1:02.5.")
    ] = None,
    end: Annotated[str | None, typer.Option(metavar="TIME", help="Where to stop.")] = None,
    spans: Annotated[
        Path | None, typer.Option(help="An SRT or VTT file; each cue's span is translated.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A new .srt or .vtt file to write.")
    ] = None,
    beams: Beams = None,
    length_penalty: LengthPenalty = None,
    language: Language = None,
    ensemble: Ensemble = None,
    device: Device = "auto",
    feature_weights: Annotated[
        Path | None, typer.Option(help="The checkpoint file that made the features, if one did.")
    ] = None,
    fps: Annotated[float | None, typer.Option(help="The rate of frames that store none.")] = None,
    track: TrackName = None,
    as_json: AsJson = False,
) -> None:
    """Print the translation of a video; of several, a name, a tab and the text on each line."""
    import signdata
    from signdata.formats.subtitles import check_new_subtitles, write_subtitles
    from signdata.schema import Span

    span = Span.of(_seconds(start, "--start"), _seconds(end, "--end"))
    has_span = start is not None or end is not None
    if spans and has_span:
        raise UsageError("Give either --spans, or --start and --end.")
    if output:
        check_new_subtitles(output)
    from signdata.translation import Translation, Translator

    translator = Translator(
        run,
        beams=beams,
        length_penalty=length_penalty,
        language=language,
        device=device,
        feature_weights=feature_weights,
        ensemble=ensemble or (),
    )
    given = signdata.open(source).with_track(track) if track else source
    translations: Sequence[Translation]
    if spans or has_span or output:
        translations = timed = translator.translate_spans(given, spans or [span], selection, fps)
        if output:
            write_subtitles(timed, output)
    else:
        translations = translator.translate(given, selection, fps)
    if as_json:
        print_json([asdict(translation) for translation in translations])
    elif source.is_file() and not spans:
        say(translations[0].text)
    else:
        # Not through the console, which would turn the tab into spaces.
        print("\n".join(printable(f"{each.id}\t{each.text}") for each in translations))


def _seconds(text: str | None, option: str) -> float | None:
    if text is None:
        return None
    from signdata.corpora.cells import parse_seconds

    try:
        return parse_seconds(text, option)
    except SigndataError as error:
        raise UsageError(str(error)) from None


@app.command()
@with_scorer
@with_selection
def evaluate(
    run: RunFolder,
    dataset: DataSet,
    selection: Selection,
    scorer: Any,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Default: under RUN/evaluations.")
    ] = None,
    beams: Beams = None,
    length_penalty: LengthPenalty = None,
    language: Language = None,
    ensemble: Ensemble = None,
    device: Device = "auto",
    track: TrackName = None,
    as_json: AsJson = False,
) -> None:
    """Translate the test split, or the one given with --split, and score it."""
    import signdata
    from signdata import translation

    translator = translation.Translator(
        run,
        beams=beams,
        length_penalty=length_penalty,
        language=language,
        device=device,
        ensemble=ensemble or (),
    )
    corpus = signdata.open(dataset).with_track(track)
    evaluation = translation.evaluate(
        translator, corpus, selection=selection, scorer=scorer, out=output
    )
    if as_json:
        print_json(evaluation.to_json())
    else:
        print_evaluation(evaluation)
