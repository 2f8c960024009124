"""The name under which a recipe's dataset is cached."""

from pathlib import Path

from statorbench import recordings
from statorbench.recordings.files import digest, source_digest
from statorbench.simulator.loading import RecipeLike, load_recipe

SIMULATOR, RECORDINGS = Path(__file__).parent, Path(recordings.__file__).parent
# These only find, read or refuse a recipe. Every other module counts, so that a new one can't be forgotten.
NOT_DECIDING = ("__init__", "catalogue", "checks", "identity", "loading", "plausibility")
DECIDING = [
    *(file for file in SIMULATOR.glob("*.py") if file.stem not in NOT_DECIDING),
    *SIMULATOR.glob("kernel/*.py"),
    *(RECORDINGS / f"{name}.py" for name in ("channels", "dataset", "header", "phasors")),
]


def recipe_identity(recipe: RecipeLike) -> str:
    """Return a hash of all that decides a recipe's dataset: its resolved keys and the simulator's source."""
    return digest([load_recipe(recipe).model_dump(mode="json"), source_digest(DECIDING)])
