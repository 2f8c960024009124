"""Everything that is built in, by name."""

from pathlib import Path

from statorbench.learners.registry import LEARNERS
from statorbench.recordings.errors import InputError, suggest
from statorbench.recordings.public.catalogue import PUBLIC
from statorbench.simulator.catalogue import MACHINES, RECIPES

STUDIES = {path.stem: path for path in sorted(Path(__file__).with_name("studies").glob("*.toml"))}
FILES = {"machines": MACHINES, "recipes": RECIPES, "studies": STUDIES}


def built_ins() -> dict[str, dict[str, str]]:
    """Return a one-line summary of each machine, recipe, data set, learner and study."""
    summaries = {
        kind: {
            name: path.read_text(encoding="utf-8").partition("\n")[0].lstrip("# ")
            for name, path in files.items()
        }
        for kind, files in FILES.items()
    }
    learners = {name: learner.summary for name, learner in LEARNERS.items()}
    studies = summaries.pop("studies")
    return summaries | {"datasets": dict(PUBLIC), "learners": learners, "studies": studies}


def built_in_toml(name: str) -> str:
    """Return the TOML of a study, recipe or machine, or a learner's settings.

    Where a study and a recipe share a name, it means the study, and `recipes/NAME` the recipe.
    """
    kind, _, bare = name.rpartition("/")
    for found, files in reversed(FILES.items()):
        if bare in files and kind in ("", found):
            return files[bare].read_text(encoding="utf-8")
    if bare in LEARNERS:
        import tomli_w

        learner = LEARNERS[bare]
        settings = {key: value for key, value in learner.settings.items() if value is not None}
        return f"# {learner.summary}\n# {learner.citation}\n{tomli_w.dumps(settings)}"
    names = [known for listed in built_ins().values() for known in listed]
    raise InputError(f"Nothing built in is named {name}. {suggest(bare, names)}")
