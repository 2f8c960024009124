"""Turning a name, a recipe or a path into a Dataset, here or on a worker."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from statorbench import recordings, simulator
from statorbench.recordings.dataset import Dataset
from statorbench.recordings.errors import InputError, suggest
from statorbench.recordings.files import StrPath, atomic_path, cache_dir, make_once
from statorbench.recordings.public.catalogue import PUBLIC
from statorbench.recordings.schema import Strict
from statorbench.recordings.storage import read_dataset
from statorbench.simulator.catalogue import RECIPES


class DataNotHereError(Exception):
    """A worker needs a dataset's file to be sent to it. The argument is its identity."""


class Source(Strict):
    """A dataset, described so that another process can open it."""

    name: str
    identity: str  # the content's hash; for simulated data, that of the recipe and the simulator
    recipe: dict[str, Any] | None = None
    path: Path | None = None  # where this machine has real recordings

    @property
    def cached(self) -> Path:
        return cache_dir() / "datasets" / f"{self.identity}.h5"

    def open(self, jobs: int | None = None) -> Dataset:
        """Open the dataset, simulating it into the cache the first time."""
        if self.path:
            dataset = _read(self.path, self.identity)
            if dataset.content_hash != self.identity:
                raise InputError(f"{self.path} changed while it was in use. Run again.")
            return dataset
        if not self.cached.exists():
            if (recipe := self.recipe) is None:
                raise DataNotHereError(self.identity)
            make_once(
                self.cached, lambda path: simulator.generate(simulator.load_recipe(recipe), path, jobs=jobs)
            )
        return _read(self.cached, self.identity)

    def receive(self, content: bytes) -> None:
        """Keep a file that was sent to this machine."""
        with atomic_path(self.cached) as scratch:
            scratch.write_bytes(content)


@lru_cache(maxsize=8)
def _read(path: Path, identity: str) -> Dataset:
    return read_dataset(path)


def is_built_in(name: StrPath) -> bool:
    return name in PUBLIC or name in RECIPES


def recipe_source(name: str, recipe: StrPath | dict[str, Any], count: int | None = None) -> Source:
    loaded = simulator.load_recipe(recipe, recordings=count)
    return Source(
        name=name, identity=simulator.recipe_identity(loaded), recipe=loaded.model_dump(mode="json")
    )


def find_source(name: StrPath, count: int | None = None) -> Source:
    """Identify a built-in name, a recipe or a dataset file. `count` overrides a recipe's recordings."""
    path = Path(name)
    if name in RECIPES or path.suffix.lower() == ".toml":
        return recipe_source(path.stem, name, count)
    if count is not None:
        raise InputError(f"{name} is no recipe, so its number of recordings can't be set.")
    if name in PUBLIC:
        dataset = recordings.open_public(str(name))
    elif path.suffix or path.exists():
        dataset = read_dataset(path)
    else:
        raise InputError(
            f"{name} is neither a file nor a built-in dataset. {suggest(str(name), [*RECIPES, *PUBLIC])}"
        )
    return Source(
        name=path.stem, identity=dataset.content_hash, path=Path(dataset.signals.file.filename).resolve()
    )


def open_dataset(name: StrPath | Dataset) -> Dataset:
    """Open a built-in dataset, a recipe or an .h5 file. Recipes are simulated once, into the cache."""
    if isinstance(name, Dataset):
        return name
    shared = find_source(name).open()
    return replace(shared, recordings=shared.recordings.copy(), events=shared.events.copy())
