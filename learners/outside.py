"""Users' own learners, named `module:function`."""

import importlib
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

from statorbench.learners.entries import Learner, Option
from statorbench.recordings.channels import CURRENTS
from statorbench.recordings.errors import InputError, suggest
from statorbench.recordings.task import Task


@cache
def outside_learner(name: str) -> Learner:
    """Import the function, from an installed package or the current folder, and describe it.

    Its attributes `settings` (a dict of defaults) and `citation` are optional.
    """
    module_name, _, function_name = name.partition(":")
    if module_name.endswith(".py") or not all(
        map(str.isidentifier, [*module_name.split("."), function_name])
    ):
        raise InputError(
            f"Learner {name!r} is not module:function. For build() in mine.py, write mine:build."
        )
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)
    importlib.invalidate_caches()
    try:
        module = importlib.import_module(module_name)
    except Exception as error:
        raise InputError(f"Learner {name}: importing {module_name} from {here} failed: {error!r}.") from error
    function = getattr(module, function_name, None)
    if not callable(function):
        known = [key for key, value in vars(module).items() if callable(value)]
        raise InputError(
            f"Learner {name}: {module_name} has no such function. {suggest(function_name, known)}"
        )
    learner = Learner(
        name,
        summary=(function.__doc__ or "").strip().partition("\n")[0],
        factory=name,
        citation=getattr(function, "citation", ""),
        options={key: Option(value) for key, value in getattr(function, "settings", {}).items()},
        saveable=False,  # loading would have to import a path that a file names
        outside=True,
    )
    return replace(learner, network=not _gives_classifier(learner))


def _gives_classifier(learner: Learner) -> bool:
    """Build it once on a usual task, to learn whether training settings concern it."""
    task = Task(
        channels=CURRENTS, units=("A",) * 3, sample_rate_hz=1000, samples=200, labels=("healthy", "fault")
    )
    try:
        built = learner.build(task)
    except Exception:
        # It needs another task. A classifier loses nothing by being offered training settings.
        return False
    return not hasattr(built, "state_dict")
