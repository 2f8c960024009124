"""The long runs of an on-line study, made from the recipe that the model was trained on."""

import math
from typing import Any, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from statorbench.recordings.errors import InputError, suggest
from statorbench.recordings.files import digest
from statorbench.recordings.schema import Strict
from statorbench.recordings.task import Task
from statorbench.simulator.draws import highest, lowest
from statorbench.simulator.loading import load_recipe
from statorbench.simulator.recipe import Class, Recipe

Part = Literal["validation", "test"]

RUN_S = 20  # each run is another motor, with other sensors
FAULT_S = 1.0
FAULTS_A_RUN = 5
LONGEST_WINDOW_S = 0.5


class OnlineOptions(Strict):
    """The `options` of an experiment of the kind "online"."""

    fault: str | None = None  # the class that comes and goes; left out: the recipe's last
    interval_ms: PositiveFloat = 10  # between decisions
    faults: PositiveInt = 500  # in the validation runs, and as many in the test runs
    validation_hours: PositiveFloat = 10  # of healthy signal that chooses the alarm
    healthy_hours: PositiveFloat = 10  # of healthy signal that the alarm never saw
    false_alarms_per_hour: PositiveFloat = 1  # that the alarm is chosen to stay under
    unbalance: float = Field(default=0.005, ge=0, le=0.1)  # the highest V-/V+, if the recipe's own is lower
    seed: NonNegativeInt = 0


def check_online(task: Task, recipe: Recipe, options: OnlineOptions) -> None:
    """Refuse a study that can't be run. Call it before training."""
    if task.healthy_label not in task.labels or all(entry.fault for entry in recipe.classes):
        raise InputError("An online experiment needs a healthy class.")
    if (label := fault_class(recipe, options).label) not in task.labels:
        raise InputError(f"options.fault: the model has no class {label!r}.")
    if max(task.samples / task.sample_rate_hz, options.interval_ms / 1000) > LONGEST_WINDOW_S:
        raise InputError(
            f"In an online experiment a fault lasts {FAULT_S:g} s, so neither window_ms nor interval_ms may "
            f"exceed {1000 * LONGEST_WINDOW_S:g}."
        )
    long_runs(task, recipe, options, "test", faulty=True)


def fault_class(recipe: Recipe, options: OnlineOptions) -> Class:
    faulty = {entry.label: entry for entry in recipe.classes if entry.fault}
    label = options.fault or next(reversed(faulty), "")
    if label not in faulty:
        raise InputError(f"options.fault: the recipe has no fault {label!r}. {suggest(label, faulty)}")
    return faulty[label]


def long_runs(task: Task, recipe: Recipe, options: OnlineOptions, part: Part, *, faulty: bool) -> Recipe:
    """Return the recipe of one part's healthy or faulty runs. No two kinds share a seed, or training's."""
    data = recipe.model_dump(mode="json")
    if faulty:
        entry = fault_class(recipe, options).model_dump(mode="json")
        timing = {
            "start_s": _between(1, 1.5),
            "every_s": _between(3.85, 4.3),
            "duration_s": FAULT_S,
            "end_s": None,
        }
        entry["fault"] = [fault | timing for fault in entry["fault"]]
        count = math.ceil(options.faults / FAULTS_A_RUN)
    else:
        entry = {"label": task.healthy_label}
        hours = options.validation_hours if part == "validation" else options.healthy_hours
        count = math.ceil(hours * 3600 / (RUN_S - task.samples / task.sample_rate_hz))
    unbalance = _between(0, max(options.unbalance, highest(recipe.supply.unbalance)))
    data["supply"]["unbalance"] = unbalance
    data["sensors"] |= {"duration_s": RUN_S, "channels": list(task.channels)}
    data["simulation"]["start"] = "steady"
    data |= {"classes": [entry], "changes": _changes(recipe, unbalance), "window_ms": None, "machines": None}
    seed = int(digest([recipe.seed, options.seed, part, faulty])[:12], 16)
    return load_recipe(data, recordings=count, seed=seed)


def _changes(recipe: Recipe, unbalance: dict[str, float]) -> list[dict[str, Any]]:
    """Step the unbalance and the load, and ramp the frequency, each within the recipe's own range."""
    changes: list[dict[str, Any]] = [
        {"start_s": _between(0.5, 8), "every_s": _between(4, 12), "unbalance": unbalance}
    ]
    if recipe.load.held:
        return changes
    torque, frequency = (
        _between(lowest(each), highest(each)) for each in (recipe.load.torque_pu, recipe.frequency_hz)
    )
    if torque["min"] < torque["max"]:
        changes.append({"start_s": _between(0.5, 5), "every_s": _between(2, 8), "torque_pu": torque})
    if frequency["min"] < frequency["max"]:
        timing = {"start_s": _between(0.5, 8), "every_s": _between(6, 12), "ramp_s": _between(2, 4)}
        changes.append(timing | {"frequency_hz": frequency})
    return changes


def _between(low: float, high: float) -> dict[str, float]:
    return {"min": low, "max": high}
