"""`statorbench diagnose`."""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import click

from statorbench.cli.common import PATH, force_option, json_option, own_learner_option, print_json, printable
from statorbench.cli.reading import reading_options

if TYPE_CHECKING:
    from io import BufferedIOBase

    from statorbench.diagnosis import Diagnosis, Event, Evidence, Predictor
    from statorbench.recordings import Reading

MOST_EVENTS = 20


@click.command("diagnose")
@click.argument("model", type=PATH)
@click.argument("files", nargs=-1, required=True)
@reading_options
@click.option("--plot", type=PATH, help="Draw the signals and the timeline to this .png, .svg or .pdf file.")
@click.option("--interval-ms", type=float, help="Time between decisions.  [default: a quarter window]")
@click.option(
    "--threshold", type=float, help="A fault's probability that raises an alarm.  [default: the model's]"
)
@click.option("--persistence-ms", type=float, help="How long it must last.  [default: the model's]")
@own_learner_option
@json_option
@force_option
def command(
    model: Path,
    files: tuple[str, ...],
    reading: "Reading",
    plot: Path | None,
    learner: str | None,
    as_json: bool,
    force: bool,
    **alarm: Any,
) -> None:
    """Give a verdict and a timeline for each of FILES.

    MODEL comes from `train` or `export`. With - for FILES, rows are read from standard input, and events are
    printed as they happen (with --json, one object a line).
    """
    from statorbench import diagnosis
    from statorbench.benchmarks import open_model

    if "-" in files:
        if len(files) > 1 or plot:
            raise click.UsageError("A live stream (-) takes no other file, and no --plot.")
        return _follow(open_model(model, learner), reading, alarm, as_json=as_json)
    if plot:
        diagnosis.check_plot(plot, len(files), force=force)
    predictor = open_model(model, learner)
    found = [diagnosis.diagnose(predictor, file, reading=reading, **alarm) for file in files]
    if plot:
        diagnosis.plot_diagnoses(found, plot, force=force)
    if as_json:
        print_json([each.as_json() for each in found])
    else:
        click.echo("\n\n".join(map(_describe, found)))


def _follow(predictor: "Predictor", reading: "Reading", alarm: dict[str, Any], *, as_json: bool) -> None:
    from statorbench.diagnosis import watch
    from statorbench.recordings import read_stream

    channels, rate_hz = predictor.card.task.channels, predictor.card.source_rate_hz
    stdin = cast("BufferedIOBase", sys.stdin.buffer)
    source = read_stream(stdin, reading, default_channels=channels, default_rate_hz=rate_hz)
    for event in watch(predictor, source, **alarm):
        click.echo(json.dumps(asdict(event)) if as_json else printable(_event(event)))


def _describe(found: "Diagnosis") -> str:
    sureness = "" if found.probability is None else f" (probability {found.probability:.2f})"
    lines = [f"{found.file}: {found.verdict}{sureness}"]
    if found.reason:
        lines.append(f"  Reason: {found.reason}")
    if found.evidence:
        lines.append(f"  Evidence: {_evidence(found.evidence)}")
    lines += [f"  Note: {note}" for note in found.notes]
    # Under a refusal, a lone event would only repeat it, or else contradict it.
    events = found.events if len(found.events) > 1 or not found.reason else []
    lines += [f"  {_event(event)}" for event in events[:MOST_EVENTS]]
    if len(events) > MOST_EVENTS:
        lines.append(f"  ... and {len(events) - MOST_EVENTS} more events, which --json lists.")
    return "\n".join(map(printable, lines))


def _evidence(evidence: "Evidence") -> str:
    units = {"i": "A", "v": "V"}
    parts = [
        f"{evidence.frequency_hz:.2f} Hz",
        ", ".join(f"{name} {rms:.4g} {units[name[0]]}" for name, rms in evidence.rms.items()) + " rms",
    ]
    for name, ratio, angle in (
        ("I-/I+", evidence.current_unbalance, evidence.current_unbalance_deg),
        ("V-/V+", evidence.voltage_unbalance, evidence.voltage_unbalance_deg),
    ):
        if ratio is not None:
            parts.append(f"{name} {ratio:.2%} at {angle:.0f} degrees" if ratio < 10 else f"{name} over 1000%")
    return "; ".join(parts)


def _event(event: "Event") -> str:
    detail = f": {event.reason}" if event.reason else f" ({event.probability:.2f})"
    return f"{event.time_s:9.3f} s  {'ALARM ' * event.alarm}{event.label}{detail}"
