"""A study as its TOML file states it."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from statorbench.benchmarks.catalogue import STUDIES
from statorbench.recordings.errors import InputError, suggest
from statorbench.recordings.files import StrPath
from statorbench.recordings.schema import Strict, read_toml, validate

Budget = Literal["quick", "standard", "paper"]
Listed = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])
# One value of these is itself a list of names.
NAME_LISTS = ("channels", "calibrate")


class Experiment(Strict):
    """One table of a study: learners, on a dataset, at each point of a grid."""

    name: str = ""
    kind: Literal["classify", "online", "occlusion"] = "classify"
    dataset: str = ""
    recordings: PositiveInt | None = None
    test_dataset: str | None = None
    learners: Annotated[tuple[str, ...], Listed] = ()
    reference: Annotated[tuple[str, ...], Listed] = ()  # whom the others are compared with; left out: all
    budget: Budget = "standard"
    seeds: Annotated[tuple[NonNegativeInt, ...], Listed, Field(min_length=1)] = (0,)
    split: Annotated[
        dict[str, Any], BeforeValidator(lambda by: {"by": by} if isinstance(by, str) else by)
    ] = {}
    window_ms: PositiveFloat | None = None
    train_windows: PositiveInt | None = None
    noise: Literal["per-channel", "per-window"] = "per-channel"
    anti_alias: bool = False
    calibrate: Annotated[tuple[str, ...], Listed] = ()
    precision: Literal["fp32", "bf16"] = "fp32"
    grid: dict[str, Annotated[list[Any], Listed, Field(min_length=1)]] = {}
    variants: dict[str, dict[str, Any]] = {}  # named departures from each point, one at a time
    families: dict[str, str] = {}  # coarser classes, as patterns over the labels
    options: dict[str, Any] = {}  # of an online or an occlusion experiment
    published: str | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        for key in ("learners", "seeds"):
            if len(set(values := getattr(self, key))) < len(values):
                raise ValueError(f"{key} names a value twice")
        return self

    def stated(self) -> dict[str, Any]:
        """Return the keys of an experiment that are set here, but for its name."""
        return {
            key: getattr(self, key) for key in self.model_fields_set & set(Experiment.model_fields) - {"name"}
        }

    def axes(self) -> dict[str, list[Any]]:
        """Return the grid, in which a flat list of channels or labels is one value."""
        return {
            key: [values] if key in NAME_LISTS and all(isinstance(name, str) for name in values) else values
            for key, values in self.grid.items()
        }


class Study(Experiment):
    """The top level of a study file: one experiment, or the defaults of several."""

    title: str = ""
    extends: str | None = None
    only: tuple[str, ...] = ()  # with `extends`: the experiments to take over; left out: all
    experiments: tuple[Experiment, ...] = ()
    at_budget: dict[Budget, Experiment] = {}  # keys that replace any others at that budget

    def complete_experiments(self, source: object, budget: Budget | None = None) -> list[Experiment]:
        """Return each experiment with the top-level keys as its defaults."""
        complete: list[Experiment] = []
        for index, own in enumerate(self.experiments or [Experiment(name=self.name)]):
            where = f"{source}, experiments[{index}]" if self.experiments else source
            stated = self.stated() | own.stated()
            stated.update(name=own.name, budget=budget or stated.get("budget", own.budget))
            last = self.at_budget.get(stated["budget"], Experiment())
            stated.update(last.stated(), grid=self.grid | own.grid | last.grid)
            experiment = Experiment(**stated)
            for key in ("dataset", "learners"):
                if not getattr(experiment, key):
                    raise InputError(f"{where}: {key} is required.")
            name = experiment.name or Path(experiment.dataset).stem
            if name in (earlier.name for earlier in complete):
                raise InputError(f"{where}: two experiments are named {name!r}. Give each its own name.")
            complete.append(experiment.model_copy(update={"name": name}))
        return complete


def load_study(study: StrPath | dict[str, Any]) -> tuple[Study, Path]:
    """Read a built-in study, a TOML file or a dict. Also return its file, where its relative paths start."""
    if isinstance(study, dict):
        return validate(Study, study, "study"), Path("study")
    path = STUDIES.get(str(study), Path(study))
    if not path.suffix and not path.is_file():
        raise InputError(f"{study} is neither a file nor a built-in study. {suggest(str(study), STUDIES)}")
    content = read_toml(path)
    if "classes" in content:
        raise InputError(
            f"{study} is a recipe, not a study. Use `generate`, or name it as a study's dataset."
        )
    return validate(Study, content, study), path
