"""Reading a recipe, and what it says of its dataset before anything is simulated."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli_w

from statorbench.recordings.channels import UNITS
from statorbench.recordings.errors import InputError, suggest
from statorbench.recordings.files import StrPath, digest, source_digest
from statorbench.recordings.header import Header, Ratings
from statorbench.recordings.schema import read_toml, validate
from statorbench.simulator.catalogue import MACHINES, RECIPES
from statorbench.simulator.checks import check_recipe
from statorbench.simulator.draws import highest, lowest
from statorbench.simulator.recipe import Recipe

RecipeLike = StrPath | Mapping[str, Any] | Recipe
# With kernel/, these modules decide the signals, columns and events.
DECIDING = (
    *("batch", "circuit", "drive", "draws", "generation", "machine", "nameplate", "operating_point"),
    *("plan", "recipe", "schedule", "sensors", "settling"),
)


def load_recipe(recipe: RecipeLike, *, recordings: int | None = None, seed: int | None = None) -> Recipe:
    """Return a checked recipe from a built-in name, a TOML file, a dictionary of the same keys, or a Recipe."""
    if isinstance(recipe, Recipe):
        recipe = recipe.model_dump(mode="json")
    source = "recipe" if isinstance(recipe, Mapping) else recipe
    data = _resolve(recipe, Path(), ())
    data |= {key: value for key, value in (("recordings", recordings), ("seed", seed)) if value is not None}
    classes = data.get("classes")
    data.setdefault("recordings", 100 * len(classes) if classes and isinstance(classes, list | tuple) else 1)
    loaded = validate(Recipe, data, source)
    check_recipe(loaded, source)
    return loaded


def _resolve(recipe: StrPath | Mapping[str, Any], folder: Path, seen: tuple[Path, ...]) -> dict[str, Any]:
    """Return a recipe's keys, with those of the recipe that it extends and of its machine's preset."""
    source: object = "recipe"
    if not isinstance(recipe, Mapping):
        source = path = RECIPES.get(str(recipe), folder / recipe)
        if not path.exists() and not path.suffix:
            raise InputError(f"{recipe} is no file and no built-in recipe. {suggest(str(recipe), RECIPES)}")
        if path.resolve() in seen:
            raise InputError(f"{path} extends itself.")
        recipe, folder, seen = read_toml(path), path.parent, (*seen, path.resolve())
    data = dict(recipe)
    base = _resolve(str(data.pop("extends")), folder, seen) if "extends" in data else {}
    if isinstance(data.get("machine"), Mapping) and "preset" in data["machine"]:
        own = dict(data["machine"])
        preset = str(own.pop("preset"))
        if preset not in MACHINES:
            raise InputError(f"{source}, machine.preset: {preset!r} is unknown. {suggest(preset, MACHINES)}")
        machine = read_toml(MACHINES[preset])["machine"]
        if own.get("rated_power_w", machine["rated_power_w"]) != machine["rated_power_w"]:
            machine.pop("circuit", None)  # it is another motor's
        data["machine"] = _merge(machine, own)
        base.pop("machine", None)
    return _merge(base, data)


def _merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        tables = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        merged[key] = _merge(base[key], value) if tables else value
    return merged


def recipe_identity(recipe: RecipeLike) -> str:
    """Return a hash of all that decides a recipe's dataset: its resolved keys and the simulator's source."""
    folder = Path(__file__).parent
    files = [*(folder / f"{name}.py" for name in DECIDING), *(folder / "kernel").glob("*.py")]
    return digest([load_recipe(recipe).model_dump(mode="json"), source_digest(files)])


def recipe_header(recipe: Recipe) -> Header:
    """Return the attributes of a recipe's dataset. Its `recipe` is TOML that makes the same dataset again."""
    machine, frequency = recipe.machine, recipe.frequency_hz
    steady = lowest(frequency) == highest(frequency) > 0
    steady &= all(change.frequency_hz is None for change in recipe.changes)
    steady &= machine.synchronous or recipe.supply.control == "vf"  # else the slip adds to it
    held = "load_angle_deg" if machine.synchronous else "speed_rpm"
    return Header(
        sample_rate_hz=recipe.sensors.sample_rate_hz,
        channels=recipe.sensors.channels,
        units=tuple(UNITS[channel] for channel in recipe.sensors.channels),
        healthy_label=next((entry.label for entry in recipe.classes if not entry.fault), None),
        ratings=Ratings(**{key: getattr(machine, f"rated_{key}") for key in Ratings.model_fields}),
        supply_frequency_hz=lowest(frequency) if steady else None,
        operating_point=("frequency_hz", held if recipe.load.held else "torque_pu"),
        window_ms=recipe.window_ms,
        split=recipe.split,
        recipe=tomli_w.dumps(recipe.model_dump(mode="json", exclude_defaults=True)),
    )
