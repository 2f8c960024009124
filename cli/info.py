"""`statorbench info`."""

import click

from statorbench import benchmarks, recordings
from statorbench.cli.common import json_option, print_json, print_table


@click.command("info")
@click.argument("dataset")
@json_option
def command(dataset: str, as_json: bool) -> None:
    """Describe DATASET: a built-in name, a recipe or an .h5 file."""
    summary = recordings.describe(benchmarks.open_dataset(dataset))
    if as_json:
        print_json(summary)
        return
    channels = zip(summary["channels"], summary["units"], strict=True)
    facts = {
        "recordings": f"{summary['recordings']} in {summary['groups']} groups, {summary['total_s']:g} s in all",
        "samples": f"{_span(summary['samples'])} at {summary['sample_rate_hz']:g} Hz",
        "channels": ", ".join(f"{name} ({unit})" if unit else name for name, unit in channels),
        "ratings": _pairs(summary["ratings"]),
        "split": _pairs(summary["split"]),
        **{key: summary[key] for key in ("healthy_label", "supply_frequency_hz", "window_ms", "events")},
        **{key: summary[key] for key in ("source", "citation", "licence", "content_hash")},
        **{f"column {name}": _span(span) for name, span in summary["ranges"].items()},
    }
    print_table(["dataset", dataset], [(name, fact) for name, fact in facts.items() if fact])
    classes = [(label, *counts.values()) for label, counts in summary["classes"].items()]
    print_table(["class", "recordings", "groups"], classes)


def _span(span: dict[str, float]) -> str:
    return " to ".join(dict.fromkeys(f"{value:.6g}" for value in span.values()))


def _pairs(values: dict[str, object]) -> str:
    return ", ".join(f"{key} = {value}" for key, value in values.items() if value is not None)
