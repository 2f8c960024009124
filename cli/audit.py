"""`statorbench audit`."""

from dataclasses import asdict

import click

from statorbench import benchmarks
from statorbench.cli.common import json_option, print_json, print_table


@click.command("audit")
@click.argument("dataset")
@json_option
def command(dataset: str, as_json: bool) -> None:
    """Look for shortcuts that would flatter any learner.

    DATASET is a built-in name, a recipe or an .h5 file.
    """
    findings = benchmarks.audit(benchmarks.open_dataset(dataset))
    if as_json:
        print_json([asdict(finding) for finding in findings])
        return
    rows = [(finding.check, "SHORTCUT" if finding.flagged else "", finding.message) for finding in findings]
    print_table(["Check", "Flag", "Finding"], rows)
    flagged = sum(finding.flagged for finding in findings)
    click.echo(f"Found {flagged} shortcut(s)." if flagged else "Found no shortcut.")
