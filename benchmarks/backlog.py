"""What a study still has to do, judged by its folder."""

from collections import defaultdict
from collections.abc import Iterator

from statorbench import learners
from statorbench.benchmarks.cells import Cell, step_digest
from statorbench.benchmarks.folder import Row, StudyRecord
from statorbench.benchmarks.grid import Entry
from statorbench.benchmarks.jobs import Failure, measure_costs, run_audit, run_cell
from statorbench.benchmarks.kinds import KINDS
from statorbench.benchmarks.planning import Plan
from statorbench.benchmarks.scheduling import Job
from statorbench.benchmarks.training import validation_merit
from statorbench.recordings.errors import located
from statorbench.recordings.preparation import Memory, plan
from statorbench.recordings.task import Task

# A step of training costs about three predictions; a classifier passes over its data about twice.
TRAINING_PASS, CLASSIFIER_PASSES = 3.0, 2.0


class Backlog:
    """Tracks the cells without a result, and gives each its learning rate once its search has ended."""

    def __init__(self, study: Plan, device: str, keep_models: bool) -> None:
        self._study, self._folder = study, study.folder
        self._device, self._keep_models = device, keep_models
        self._memory = Memory()
        self._queued: set[str] = set()
        self._rates: dict[str, float | Failure] = {}  # by the key of a search's first trial
        self._tasks: dict[object, tuple[Task, int]] = {}
        self.failures: dict[str, Failure] = {}
        self.window_s: dict[str, float] = {}  # by cost key
        self._searching: dict[str, list[Entry]] = defaultdict(list)
        for entry in study.entries:
            self._searching[entry.trials[0].key if entry.trials else ""].append(entry)

    def chosen(self, entry: Entry) -> Cell | Failure | None:
        """Return the entry's cell at its learning rate, or None while the search goes on."""
        if not entry.trials:
            return entry.cell
        rate = self._rates.get(entry.trials[0].key) or self._search(entry.trials)
        if rate:
            self._rates[entry.trials[0].key] = rate
        return entry.cell.at_rate(rate) if isinstance(rate, float) else rate

    def _search(self, trials: tuple[Cell, ...]) -> float | Failure | None:
        failed = [self.failures[trial.key] for trial in trials if trial.key in self.failures]
        ended = [trial for trial in trials if trial.key not in self.failures]
        if not all(self._folder.has("cells", trial.key) for trial in ended):
            return None
        # A rate that diverges has lost, but an accident must not decide the search.
        if accidents := [failure for failure in failed if not failure.refusal or not ended]:
            return accidents[0]

        def merit(trial: Cell) -> tuple[float, float]:
            result = self._folder.get("cells", trial.key)
            return validation_merit(result["curve"], result["epoch"])

        return float(max(ended, key=merit).settings["learning_rate"])

    def _wants_model(self, cell: Cell) -> bool:
        return self._keep_models and learners.can_save(cell.learner)

    def is_done(self, entry: Entry) -> bool:
        cell = self.chosen(entry)
        if not isinstance(cell, Cell) or not self._folder.has("cells", cell.key):
            return False
        return not self._wants_model(cell) or self._folder.model_path(cell.key).exists()

    def task(self, entry: Entry) -> tuple[Task, int]:
        """Return the task and its number of training windows. A split that can't work is refused here."""
        cell = entry.cell
        preparation = cell.preparation.model_copy(
            update={"snr_db": "clean", "noise": "per-channel"} | ({"fold": 0} if cell.test_data else {})
        )
        key = (preparation, *(source.identity for source in cell.sources()))
        if key not in self._tasks:
            with located(entry.row.experiment):
                test = cell.test_data.open() if cell.test_data else None
                self._tasks[key] = plan(cell.data.open(), preparation, test, self._memory)
        return self._tasks[key]

    def seconds(self, entry: Entry) -> float:
        """Estimate a cell's time on one core."""
        settings, (_, windows) = entry.cell.settings, self.task(entry)
        passes = CLASSIFIER_PASSES * windows
        if "epochs" in settings:
            steps = settings["min_steps"] * min(settings["batch_size"], windows)
            passes = TRAINING_PASS * max(settings["epochs"] * windows, steps)
        if entry.row.cost_key not in self.window_s:
            costs = self._folder.get("costs", entry.row.cost_key)
            self.window_s[entry.row.cost_key] = costs["window_s"] if costs else 1e-3
        return (passes + windows) * self.window_s[entry.row.cost_key]

    def unfinished(self) -> list[tuple[Entry, int]]:
        """Return each distinct cell that has no result, with its number of trainings, the search's included."""
        found = []
        seen: set[str] = set()
        for entry in self._study.entries:
            if entry.cell.key in seen or self.is_done(entry):
                continue
            task, _ = self.task(entry)
            if entry.cell.kind in KINDS:
                with located(entry.row.experiment):
                    KINDS[entry.cell.kind].check(entry.cell, task)
            trials = {trial.key for trial in entry.trials if not self._folder.has("cells", trial.key)} - seen
            is_a_trial = any(
                entry.cell.at_rate(trial.settings["learning_rate"]).key == trial.key for trial in entry.trials
            )
            seen |= {entry.cell.key, *trials}
            found.append((entry, max(1, len(trials) + (not is_a_trial))))
        return found

    def cost_jobs(self, seconds: float) -> Iterator[Job]:
        for key, entry in {entry.row.cost_key: entry for entry in self._study.entries}.items():
            if not self._folder.has("costs", key):
                arguments = (entry.cell.learner, self.task(entry)[0], entry.cell.settings, seconds)
                yield Job("costs", key, measure_costs, arguments)

    def audit_jobs(self) -> Iterator[Job]:
        for name, dataset in self._study.record.datasets.items():
            if not self._folder.has("audits", dataset.audit_key):
                source = self._study.sources[name]
                yield Job("audits", dataset.audit_key, run_audit, (source,), [source])

    def cell_jobs(self) -> Iterator[Job]:
        """Yield the jobs that have become possible since the last call."""
        for search, entries in list(self._searching.items()):
            for trial in entries[0].trials:
                if not self._folder.has("cells", trial.key):
                    yield from self._job(trial, entries[0], urgent=True)
            if self.chosen(entries[0]) is not None:
                del self._searching[search]
                for entry in entries:
                    if isinstance(cell := self.chosen(entry), Cell) and not self.is_done(entry):
                        yield from self._job(cell, entry, urgent=False)

    def _job(self, cell: Cell, entry: Entry, *, urgent: bool) -> Iterator[Job]:
        if cell.key not in self._queued:
            self._queued.add(cell.key)
            arguments = (cell, step_digest("prepare"), self._device, self._wants_model(cell))
            yield Job("cells", cell.key, run_cell, arguments, cell.sources(), self.seconds(entry), urgent)

    def record(self) -> StudyRecord:
        """Return the study as it stands, with each row's key or failure."""
        record = self._study.record
        return record.model_copy(update={"rows": (*record.rows, *map(self._row, self._study.entries))})

    def _row(self, entry: Entry) -> Row:
        cell = self.chosen(entry)
        key = cell.key if isinstance(cell, Cell) else None
        failure = cell if isinstance(cell, Failure) else self.failures.get(key or "")
        return entry.row.model_copy(
            update={"key": key, "failure": failure and " ".join(failure.reason.split())}
        )
