"""Reading a recipe, with the one that it extends and its machine's preset."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from statorbench.recordings.errors import InputError, suggest
from statorbench.recordings.files import StrPath
from statorbench.recordings.schema import read_toml, validate
from statorbench.simulator.catalogue import MACHINES, RECIPES
from statorbench.simulator.checks import check_recipe
from statorbench.simulator.recipe import Recipe

RecipeLike = StrPath | Mapping[str, Any] | Recipe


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
