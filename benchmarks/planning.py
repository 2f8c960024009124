"""From a study file to its cells, with all that it inherits from the study that it extends."""

import os
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from statorbench import learners
from statorbench.benchmarks.cells import Cell, step_digest
from statorbench.benchmarks.datasets import Source, find_source, is_built_in, recipe_source
from statorbench.benchmarks.folder import DatasetRecord, Folder, StudyRecord
from statorbench.benchmarks.grid import Entry, Grid, check_size
from statorbench.benchmarks.published import BUILT_IN, read_published
from statorbench.benchmarks.study import Budget, Experiment, Study, load_study
from statorbench.recordings.errors import InputError, located, suggest
from statorbench.recordings.files import StrPath, digest
from statorbench.recordings.summary import describe


@dataclass(frozen=True)
class Plan:
    """`record` has the inherited rows alone; `entries` are this study's own."""

    folder: Folder
    record: StudyRecord
    entries: list[Entry]
    sources: dict[str, Source]
    base: Folder | None = None


def plan_study(
    study: StrPath | dict[str, Any], output: StrPath | None, budget: Budget | None, jobs: int | None
) -> Plan:
    """Resolve a study. Simulated datasets are made on the way, but nothing is written to `output`."""
    stated, file = load_study(study)
    label = file if isinstance(study, dict) else study
    folder = Folder(output or Path("runs", file.stem))
    folder.check_usable()
    # A user's own learner may lie beside the study.
    if (home := str(file.parent.resolve())) not in sys.path and not file.is_relative_to(
        Path(__file__).parent
    ):
        sys.path.append(home)
    if stated.extends:
        with located(label):
            return _extend(stated, Folder(file.parent / stated.extends), folder, budget, jobs)

    if stated.only:
        raise InputError(f"{label}: only chooses among the experiments of the study that `extends` names.")
    experiments = stated.complete_experiments(label, budget)
    with located(label):
        check_size(experiments, {})
        found = _Datasets(file.parent, folder, jobs)
        experiments = [
            each.model_copy(
                update={
                    "dataset": found.add(each.dataset, each.recordings),
                    "test_dataset": each.test_dataset and found.add(each.test_dataset, None),
                }
            )
            for each in experiments
        ]
        names = [each.name for each in experiments]
        record = StudyRecord(
            title=stated.title or file.stem,
            experiments=tuple(experiments),
            datasets=found.records,
            published={
                each.name: read_published(
                    BUILT_IN.get(each.published, file.parent / each.published), each, names
                )
                for each in experiments
                if each.published
            },
            citations=_citations([name for each in experiments for name in each.learners]),
            rows=(),
        )
        return Plan(folder, record, _entries(experiments, found.sources, set()), found.sources)


class _Datasets:
    """A study's datasets, each under a name of its own."""

    def __init__(self, home: Path, folder: Folder, jobs: int | None) -> None:
        self._home, self._folder, self._jobs = home, folder, jobs
        self.sources: dict[str, Source] = {}
        self.records: dict[str, DatasetRecord] = {}

    def add(self, name: str, count: int | None) -> str:
        path = self._home / name
        source = find_source(name if is_built_in(name) or not (path.suffix or path.exists()) else path, count)
        label = source.name
        while label in self.sources and self.sources[label].identity != source.identity:
            label += "'"
        if label not in self.sources:
            self.sources[label] = source
            summary = describe(source.open(self._jobs))
            summary["simulated"] = bool(summary.pop("recipe"))  # a generated file is no recipe, yet simulated
            del summary["content_hash"]
            self.records[label] = DatasetRecord(
                location=name if is_built_in(name) else _relative(path, self._folder),
                identity=source.identity,
                recipe=source.recipe,
                summary=summary,
                audit_key=digest([source.identity, step_digest("audit")]),
            )
        return label


def _relative(path: Path, folder: Folder) -> str:
    same_drive = path.resolve().drive == folder.path.resolve().drive
    return Path(
        os.path.relpath(path.resolve(), folder.path.resolve()) if same_drive else path.resolve()
    ).as_posix()


def _citations(names: list[str]) -> dict[str, str]:
    return {name: learners.find_learner(name).citation for name in names}


def _entries(
    experiments: list[Experiment], sources: dict[str, Source], done: set[tuple[str, str]]
) -> list[Entry]:
    grids = [Grid(each, sources[each.dataset], sources.get(each.test_dataset or "")) for each in experiments]
    check_size(experiments, {grid.experiment.name: grid.split.folds for grid in grids})
    entries: list[Entry] = []
    for grid in grids:
        experiment = grid.experiment
        if experiment.reference and not set(experiment.reference) & set(experiment.learners):
            raise InputError(
                f"reference: {experiment.reference[0]} is not among the learners of {experiment.name}."
            )
        if experiment.options and experiment.kind == "classify":
            raise InputError(f"options: {experiment.name} is of the kind classify, which has none.")
        for learner in experiment.learners:
            if (experiment.name, learner) not in done:
                entries += grid.entries(learner)
    return _with_searches(entries)


def _with_searches(entries: list[Entry]) -> list[Entry]:
    """Search each network's learning rate once for each dataset and fold, at the first cell that uses them.

    One search for all folds would let one fold's validation data, another's test data, choose.
    """
    searches: dict[object, tuple[Cell, ...]] = {}
    searched = []
    for entry in entries:
        cell, preparation = entry.cell, entry.cell.preparation
        rates = learners.learning_rates(cell.learner, cell.budget) if entry.searches_rate else ()
        if cell.test_data:  # its folds only choose what to calibrate on, so they share a search
            preparation = preparation.model_copy(update={"fold": 0})
        scope = (
            cell.learner,
            cell.budget,
            cell.data.identity,
            preparation.split,
            preparation.fold,
            not cell.test_data,
        )
        if rates and scope not in searches:
            plain = cell.changed(kind="classify", options={}, calibrate=(), preparation=preparation)
            searches[scope] = tuple(plain.at_rate(rate) for rate in rates)
        searched.append(replace(entry, trials=searches[scope]) if rates else entry)
    return searched


def _extend(stated: Study, base: Folder, folder: Folder, budget: Budget | None, jobs: int | None) -> Plan:
    if base.path.resolve() == folder.path.resolve():
        raise InputError("extends names the output folder itself. Choose another with -o.")
    record = base.read_study()
    names = [each.name for each in record.experiments]
    if stated.experiments:
        raise InputError(
            "a study that extends another takes over its experiments. Choose among them with `only`."
        )
    if unknown := [name for name in stated.only if name not in names]:
        raise InputError(f"only: {base.path} has no experiment {unknown[0]!r}. {suggest(unknown[0], names)}")
    inherited = [each for each in record.experiments if each.name in (stated.only or names)]
    rows = tuple(row for row in record.rows if row.experiment in (stated.only or names))
    if missing := sum(not base.has("cells", row.key) for row in rows):
        raise InputError(
            f"extends: {base.path} is not finished; {missing} cells have no result. Run it first."
        )

    fixed = stated.stated() | ({"budget": budget} if budget else {})
    experiments = []
    for each in inherited:
        for key in fixed.keys() - {"learners", "reference"}:
            given = Path(fixed[key]).stem if key.endswith("dataset") else fixed[key]
            if given != getattr(each, key):
                raise InputError(
                    f"{key} differs from that of {base.path}, so the comparison wouldn't be paired."
                )
        added = tuple(name for name in stated.learners if name not in each.learners)
        reference = stated.reference or added or each.reference
        experiments.append(
            each.model_copy(update={"learners": each.learners + added, "reference": reference})
        )

    used = {name for each in inherited for name in (each.dataset, each.test_dataset)}
    sources, datasets, notes = {}, {}, list(record.notes)
    for name, dataset in record.datasets.items():
        if name not in used:
            continue
        location = dataset.location if is_built_in(dataset.location) else base.path / dataset.location
        sources[name] = recipe_source(name, dataset.recipe) if dataset.recipe else find_source(location)
        if sources[name].identity != dataset.identity:
            if not dataset.recipe:
                raise InputError(f"extends: {location} has changed since {base.path} was run.")
            notes.append(f"The added learners met {name} as another version of the simulator makes it.")
        sources[name].open(jobs)
        moved = location if isinstance(location, str) else _relative(location, folder)
        datasets[name] = dataset.model_copy(update={"location": moved})

    done = {(each.name, learner) for each in inherited for learner in each.learners}
    entries = _entries(experiments, sources, done)
    changes = {
        "title": stated.title or f"{record.title}, extended",
        "experiments": tuple(experiments),
        "datasets": datasets,
        "citations": record.citations | _citations([entry.cell.learner for entry in entries]),
        "notes": tuple(notes),
        "rows": rows,
    }
    return Plan(folder, record.model_copy(update=changes), entries, sources, base)
