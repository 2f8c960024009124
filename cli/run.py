"""`statorbench run`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from statorbench import benchmarks
from statorbench.cli.common import PATH, budget_option, device_option, jobs_option, print_table, progress_bar
from statorbench.cli.report import print_report

if TYPE_CHECKING:
    from statorbench.benchmarks.running import Forecast


@click.command("run")
@click.argument("study")
@click.option("-o", "--output", type=PATH, help="The folder for all results.  [default: runs/STUDY's name]")
@budget_option
@jobs_option
@click.option("--scheduler", metavar="ADDRESS", help="Run on a Dask cluster.")
@device_option
@click.option("--dry-run", is_flag=True, help="List the cells that are left, and estimate their time.")
@click.option("--keep-models", is_flag=True, help="Save each cell's model under models/.")
@click.option("--costs-only", is_flag=True, help="Measure sizes and latencies here, to train elsewhere.")
def command(
    study: str,
    output: Path | None,
    dry_run: bool,
    device: str,
    keep_models: bool,
    costs_only: bool,
    **where: Any,
) -> None:
    """Train and score STUDY's grid, and report.

    STUDY is a built-in name or a TOML file. Finished cells are kept, so a run can be stopped and started again.
    The exit status is 1 if a cell failed.
    """
    if dry_run:
        _print_forecast(benchmarks.forecast_study(study, output, **where))
        return
    with progress_bar("Training") as advance:
        report = benchmarks.run_study(
            study,
            output,
            device=device,
            keep_models=keep_models,
            costs_only=costs_only,
            progress=advance,
            **where,
        )
    print_report(report)
    if (failed := (report.results["status"] != "ok").sum()) and not costs_only:
        raise click.ClickException(
            f"{failed} cell(s) failed; results.csv says why. The next run tries them again."
        )


def _print_forecast(forecast: "Forecast") -> None:
    cells = forecast.cells.round({"seconds": 1})
    if len(cells):
        print_table(cells.columns, cells.convert_dtypes().astype(object).fillna("").to_numpy())
    click.echo(
        f"{len(cells)} cells to run: about {forecast.seconds / 60:.1f} minutes on {forecast.workers} core(s)."
    )
