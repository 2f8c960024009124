"""What a reader needs around the scores: warnings before them, and the method after."""

from collections.abc import Iterator

from statorbench.benchmarks.reports.markup import Document, Table
from statorbench.benchmarks.results import Results
from statorbench.benchmarks.statistics import REPLICATES
from statorbench.benchmarks.study import Experiment
from statorbench.recordings.degradation import aliased_frequency

METHOD = (
    "Recordings are split by group before any window is cut, and validation data comes out of the training "
    "groups. It alone chooses the epoch and the learning rate. All learners meet the same splits, windows and noise.",
    "A coarser sample time keeps one sample in every k, without a filter unless the variant says anti_alias. "
    "Noise is white and Gaussian, at one level for each channel, set by its variance over the training data, "
    "unless the variant says per-window.",
    "A seed changes the weights, the windows' offsets and the noise, and not the split. A score pools the folds "
    "and is the mean over seeds.",
    f"An interval adds the variance over {REPLICATES} bootstrap resamplings of the test groups to the variance "
    "over seeds, and takes Student's quantile. Differences are paired by group and seed, and corrected for their "
    "number in the experiment (Bonferroni). Where an interval holds zero, or there is one seed, the verdict is "
    "inconclusive.",
    "Latency includes preprocessing. It is measured once for each architecture and shape, with untrained weights, "
    "before any training starts.",
)


def write_warnings(document: Document, results: Results) -> None:
    document.heading("Read this first")
    document.bullets([*_findings(results), *_aliasing(results), *results.record.notes, *_unfinished(results)])


def _findings(results: Results) -> Iterator[str]:
    for name, findings in results.audits.items():
        flagged = [finding["message"] for finding in findings or () if finding["flagged"]]
        if findings is None:
            yield f"The audit of {name} has not run."
        elif not flagged:
            yield f"The audit of {name} found no shortcut."
        yield from (f"Audit of {name}: {message}" for message in flagged)


def _aliasing(results: Results) -> Iterator[str]:
    used = {(results.experiments[row.experiment].dataset, row.sample_time_ms) for row in results.record.rows}
    for name, sample_time_ms in sorted(used):
        summary = results.record.datasets[name].summary
        fixed = dict.fromkeys(("min", "max"), summary["supply_frequency_hz"])
        span, rate = (
            fixed if fixed["max"] else summary["ranges"].get("frequency_hz", fixed),
            1000 / sample_time_ms,
        )
        if not span["max"] or span["max"] < rate / 2 * (1 - 1e-9):
            continue
        where = f"At {sample_time_ms:g} ms ({rate:g} Hz),"
        if span["min"] == span["max"]:
            seen = round(aliased_frequency(span["max"], rate), 3)
            effect = "sits at half the rate" if seen == span["max"] else f"aliases to {seen:g} Hz"
            yield f"{where} the {span['max']:g} Hz supply of {name} {effect}."
        else:
            band = f"{span['min']:.3g} to {span['max']:.3g} Hz"
            yield f"{where} the supply of {name} ({band}) aliases wherever it is above {rate / 2:g} Hz."


def _unfinished(results: Results) -> Iterator[str]:
    for reason, rows in results.table().query("status != 'ok'").groupby("status", sort=False):
        counts = rows["learner"].value_counts(sort=False)
        yield f"Cells without a score ({', '.join(f'{count} of {name}' for name, count in counts.items())}): {reason}"


def describe_experiment(experiment: Experiment, results: Results) -> str:
    rows = [row for row in results.record.rows if row.experiment == experiment.name]
    cells = [cell for row in rows if (cell := results.cells[row.key])]
    tested = f", tested on {experiment.test_dataset}" if experiment.test_dataset else ""
    seeds = f"{len(experiment.seeds)} seeds" if len(experiment.seeds) > 1 else "one seed"
    text = f"Trained on {experiment.dataset}{tested}, at budget {experiment.budget}, with {seeds}."
    if not cells:
        return text
    split, (train, validation, test) = cells[0]["preparation"]["split"], cells[0]["windows"]
    if not experiment.test_dataset:
        text += f" Split by {split['by']}, " + (
            f"in {split['folds']} folds." if split["folds"] > 1 else "once."
        )
    hardware = "; ".join(sorted({cell["hardware"] for cell in cells}))
    return (
        f"{text} The first cell has {train:,} training, {validation:,} validation and {test:,} test windows. "
        f"Hardware: {hardware}."
    )


def write_method(document: Document, results: Results) -> None:
    cells = [cell for cell in results.cells.values() if cell]
    timed = sorted({f"{costs['processor']}, {costs['runtime']}" for costs in results.costs.values() if costs})
    versions = sorted({pair for cell in cells for pair in cell["versions"].items()})
    document.heading("Method")
    document.bullets(
        [
            *METHOD,
            f"Latency was timed on: {'; '.join(timed) or 'nothing yet'}.",
            f"Versions: {', '.join(f'{name} {version}' for name, version in versions) or 'none yet'}.",
        ]
    )
    datasets = results.record.datasets
    rows = [
        [
            name,
            "simulated" if each.summary.get("simulated") else "recorded",
            *map(each.summary.get, ("recordings", "groups")),
            each.identity,
        ]
        for name, each in datasets.items()
    ]
    document.table(Table("The data.", ["dataset", "kind", "recordings", "groups", "identity"], rows))

    cited: dict[str, list[str]] = {}
    for name, dataset in datasets.items():
        credit = [dataset.summary[key] for key in ("citation", "licence", "source") if dataset.summary[key]]
        if dataset.summary["citation"]:
            cited.setdefault(" ".join(credit), []).append(name)
    for name, citation in results.record.citations.items():
        if citation:
            cited.setdefault(citation, []).append(name)
    if cited:
        document.heading("Citations")
        document.bullets(f"{', '.join(names)}: {citation}" for citation, names in cited.items())
