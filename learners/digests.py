"""A hash of the source that decides one learner's results."""

import importlib.util
import re
from pathlib import Path

from statorbench.learners.registry import find_learner
from statorbench.recordings.files import source_digest

# Imports that hold arithmetic. Declarations, such as the registry's, reach a result through its settings.
COMPUTING_IMPORT = re.compile(
    r"^\s*(?:from|import) (statorbench\.(?:learners\.(?!entries|registry)[\w.]+|recordings\.phasors))",
    re.MULTILINE,
)


def learner_digest(learner_name: str) -> str:
    """Hash the learner's file, the layers and features that it imports, and the code that fits it."""
    learner = find_learner(learner_name)
    fitter = "training" if learner.network else "classifiers"
    pending = [learner.module, f"statorbench.learners.{fitter}"]
    files = {_file("statorbench.learners.fitting"), _file("statorbench.learners.predictors")}
    while pending:
        file = _file(pending.pop())
        if file and file not in files:
            files.add(file)
            pending += COMPUTING_IMPORT.findall(file.read_text(encoding="utf-8"))
    return source_digest(filter(None, files))


def _file(module: str) -> Path | None:
    """Return a module's source, which a notebook's `__main__` and a compiled module lack."""
    try:
        spec = importlib.util.find_spec(module)
    except ValueError:
        return None
    return Path(spec.origin) if spec and spec.origin and spec.origin.endswith(".py") else None
