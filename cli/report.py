"""`statorbench report`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING

import click

from statorbench import benchmarks
from statorbench.cli.common import PATH, print_table

if TYPE_CHECKING:
    from statorbench.benchmarks.reports.writing import Report

MOST_ROWS = 80


@click.command("report")
@click.argument("folder", metavar="DIR", type=PATH)
def command(folder: Path) -> None:
    """Write the report in DIR again, from that folder alone."""
    print_report(benchmarks.report_study(folder))


def print_report(report: "Report") -> None:
    for (experiment, metric), scores in report.summary.head(MOST_ROWS).groupby(
        ["experiment", "metric"], sort=False
    ):
        rows = [
            (
                *(row.learner, row.condition),
                f"{row.score:.1%} ({100 * row.low:.1f} to {100 * row.high:.1f})",
                "" if math.isnan(row.parameters) else f"{row.parameters:,.0f}",
                "" if math.isnan(row.latency_ms_p50) else f"{row.latency_ms_p50:.3g} ms",
            )
            for row in scores.itertuples()
        ]
        print_table(["learner", "data", metric.replace("_", " "), "parameters", "latency"], rows, experiment)
    if len(report.summary) > MOST_ROWS:
        click.echo(f"summary.csv has {len(report.summary) - MOST_ROWS} more rows.")
    click.echo(f"Report: {report.folder / 'report.html'}")
