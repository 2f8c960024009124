"""From a recipe and a few recordings to a recipe of that one motor."""

import math
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from statorbench.recordings.channels import CURRENTS, VOLTAGES
from statorbench.recordings.errors import InputError, located, suggest
from statorbench.recordings.files import StrPath, check_output, write_text
from statorbench.recordings.phasors import Real
from statorbench.recordings.readers.reading import Reading
from statorbench.recordings.readers.source import Source, read_signals
from statorbench.simulator.calibration import screening, surroundings
from statorbench.simulator.calibration.drafts import Draft
from statorbench.simulator.calibration.fitting import fit
from statorbench.simulator.calibration.loops import describe_loops
from statorbench.simulator.calibration.measuring import Measurement, measure, read_start
from statorbench.simulator.calibration.motor import describe_motor
from statorbench.simulator.calibration.twin import Twin
from statorbench.simulator.loading import RecipeLike, load_recipe
from statorbench.simulator.recipe import Recipe

Recording = StrPath | Source
MOST_RECORDINGS = 16


@dataclass(frozen=True)
class Calibration:
    """A calibrated recipe, as `text` with comments and as `recipe`.

    `pairs` has each recording as measured, and as the fitted motor gives it with ideal sensors. `gains` are
    the three current sensors'.
    """

    recipe: Recipe
    text: str
    pairs: list[tuple[Measurement, Measurement]]
    gains: Real

    def rows(self) -> list[tuple[str, str, str, str]]:
        """Return each recording's label and name, and its current and unbalance as measured and as simulated."""
        return [
            (
                measured.label,
                measured.name,
                measured.currents.summary(),
                twin.currents.without(1 / self.gains).summary(),
            )
            for measured, twin in self.pairs
        ]

    def plot(self, path: StrPath, *, force: bool = False) -> None:
        """Draw simulated against measured."""
        from statorbench.simulator.calibration.plots import plot_calibration

        plot_calibration(self.recipe, self.pairs, self.gains, path, force=force)


def calibrate(
    recipe: RecipeLike,
    recordings: Mapping[str, Recording] | Iterable[tuple[str, Recording]],
    output: StrPath | None = None,
    *,
    reading: Reading | None = None,
    max_unbalance: float | None = None,
    force: bool = False,
) -> Calibration:
    """Fit a recipe to a few steady recordings of one motor, given as (label, file). One must be healthy.

    With `output`, write the recipe there, and a plot beside it with the suffix .png. `max_unbalance` is the
    most |I-/I+| that a healthy recording may show: by default 0.06 on the mains and 0.04 on an inverter.
    """
    if output is not None:
        _check_outputs(Path(output), force)
    stated = load_recipe(recipe)
    labelled = list(recordings.items() if isinstance(recordings, Mapping) else recordings)
    healthy = _check_labels(stated, [label for label, _ in labelled])
    raw = [_measure(stated, label, recording, reading) for label, recording in labelled]
    found, gains, voltage_gains = _without_gains(stated, raw, healthy)
    for before, after in zip(raw, found, strict=True):
        if before.label == healthy:
            with located(before.name):
                screening.check_sound(before, after, stated, max_unbalance)

    draft = Draft.of(stated)
    surroundings.assume_surroundings(draft, stated, found)
    twin = Twin(draft, stated, found)
    fitted = fit(twin)
    describe_motor(draft, twin, fitted)
    describe_loops(draft, stated, twin.loops(fitted.values), twin.circuit)
    surroundings.describe_voltage(draft, stated, found, math.exp(fitted.values.get("voltage", 0)))
    surroundings.describe_sensors(draft, stated, CURRENTS, [each.currents for each in found], gains)
    if voltages := [each.voltages for each in found if each.voltages]:
        surroundings.describe_sensors(draft, stated, VOLTAGES, voltages, voltage_gains)

    text = draft.text(_heading(raw))
    result = Calibration(
        load_recipe(tomllib.loads(text)), text, list(zip(raw, fitted.simulated, strict=True)), gains
    )
    if output is not None:
        result.plot(Path(output).with_suffix(".png"), force=force)
        write_text(output, text, force=force)
    return result


def _check_outputs(output: Path, force: bool) -> None:
    if output.suffix.lower() != ".toml":
        raise InputError(f"{output}: a recipe's name must end in .toml.")
    for path in (output, output.with_suffix(".png")):
        check_output(path, force=force)


def _check_labels(recipe: Recipe, labels: list[str]) -> str:
    """Return the healthy label."""
    classes = {entry.label: entry.fault for entry in recipe.classes}
    if len(labels) > MOST_RECORDINGS:
        raise InputError(
            f"Calibration takes at most {MOST_RECORDINGS} recordings. With more, train on them directly."
        )
    for label in labels:
        if label not in classes:
            raise InputError(f"The recipe has no class {label!r}. {suggest(label, classes)}")
        places = [len(fault.phase or fault.phases or "a") for fault in classes[label]]
        if sum(places) > 1:
            raise InputError(
                f"Class {label!r} has several faults or phases. Calibrate on a class with one of each."
            )
    healthy = next((label for label, fault in classes.items() if not fault), None)
    if healthy is None:
        raise InputError("Calibration needs a class without a fault. Add one to the recipe.")
    if healthy not in labels:
        raise InputError(f"Calibration needs a recording of the sound motor: --recording {healthy}=FILE.")
    return healthy


def _measure(recipe: Recipe, label: str, recording: Recording, reading: Reading | None) -> Measurement:
    sensors = recipe.sensors
    if not isinstance(recording, Source):
        recording = read_signals(recording, reading, sensors.channels, sensors.sample_rate_hz)
    signals, band_hz = read_start(recording), sensors.sample_rate_hz / 2
    with located(recording.name):
        found = measure(label, recording.name, signals, recording.channels, recording.sample_rate_hz, band_hz)
        screening.check_wiring(found, recipe)
    return found


def _without_gains(
    recipe: Recipe, raw: list[Measurement], healthy: str
) -> tuple[list[Measurement], Real, Real]:
    """Return the measurements as equal sensors would give them, and the current and voltage sensors' gains."""
    sound = [each for each in raw if each.label == healthy]
    currents: Real = np.ones(3)
    voltages = currents
    if screening.three_wires(recipe):
        currents = screening.find_gains([each.currents for each in raw], [each.currents for each in sound])
    if recorded := [each.voltages for each in sound if each.voltages]:
        voltages = screening.find_gains(recorded, recorded)
    found = [
        replace(
            each,
            currents=each.currents.without(currents),
            voltages=each.voltages and each.voltages.without(voltages),
        )
        for each in raw
    ]
    return found, currents, voltages


def _heading(found: list[Measurement]) -> list[str]:
    return [
        "Calibrated by `statorbench calibrate` on these recordings:",
        *(f"  {each.label!r} from {Path(each.name).name!r}: {each.currents.summary()}" for each in found),
        "Ranges cover what moves from day to day. Narrow those marked `assumed` where you know better.",
    ]
