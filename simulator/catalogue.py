"""The built-in recipes and machines. The first line of each file is a comment that sums it up."""

from pathlib import Path


def _files(folder: str) -> dict[str, Path]:
    return {path.stem: path for path in sorted((Path(__file__).parent / folder).glob("*.toml"))}


RECIPES = _files("recipes")
MACHINES = _files("machines")
