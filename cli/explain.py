"""`statorbench explain`."""

from pathlib import Path
from typing import Any

import click

from statorbench.cli.common import (
    PATH,
    force_option,
    json_option,
    own_learner_option,
    print_json,
    print_table,
    progress_bar,
    split_list,
    stated,
)


@click.command("explain")
@click.argument("model", type=PATH)
@click.argument("dataset")
@click.option(
    "-o", "--output", type=PATH, help="The figure: .png, .svg or .pdf.  [default: MODEL-occlusion.png]"
)
@click.option("--size-ms", type=float, help="The length of the blanked patch.  [default: 50]")
@click.option("--stride-ms", type=float, help="From one patch to the next.  [default: 25]")
@click.option("--channels", callback=split_list, metavar="A,B", help="The channels to blank.  [default: all]")
@click.option("--windows", type=int, help="The most windows to map.  [default: 30]")
@own_learner_option
@json_option
@force_option
def command(model: Path, dataset: str, output: Path | None, as_json: bool, **options: Any) -> None:
    """Draw occlusion maps, and score how well they locate a fault's onset.

    MODEL is a saved or an exported model. DATASET is a built-in name, a recipe or an .h5 file.
    """
    from statorbench.benchmarks import explain, occlusion_rows

    if output is None and not as_json:
        output = Path(f"{model.stem}-occlusion.png")
    with progress_bar("Occluding") as advance:
        result = explain(model, dataset, output, progress=advance, **stated(options))
    if as_json:
        print_json(result)
        return
    if rows := occlusion_rows({model.name: result}):
        print_table(list(rows[0]), [list(row.values()) for row in rows])
    else:
        click.echo("No fault begins inside these windows, so there is no onset to score.")
    click.echo(f"Wrote {output}.")
