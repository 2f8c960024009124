"""`statorbench calibrate`."""

from pathlib import Path

import click

from statorbench.cli.common import PATH, force_option, print_table
from statorbench.cli.reading import reading_options
from statorbench.recordings.readers.reading import Reading


def _labelled(
    context: click.Context, option: click.Parameter, pairs: tuple[str, ...]
) -> list[tuple[str, Path]]:
    parts = [pair.partition("=") for pair in pairs]
    if not all(label.strip() and file for label, _, file in parts):
        raise click.BadParameter("write LABEL=FILE, such as healthy=monday.csv.")
    return [(label.strip(), Path(file).expanduser()) for label, _, file in parts]


@click.command("calibrate")
@click.argument("recipe")
@click.option(
    "--recording",
    "recordings",
    metavar="LABEL=FILE",
    multiple=True,
    required=True,
    callback=_labelled,
    help="A steady recording and its class. Repeat it; one must be healthy.",
)
@click.option("-o", "--output", type=PATH, required=True, metavar="RECIPE.toml", help="The recipe to write.")
@click.option(
    "--max-unbalance",
    type=click.FloatRange(0, 1, min_open=True),
    metavar="SHARE",
    help="The most I-/I+ of a healthy recording.  [default: 0.06 on the mains, 0.04 on an inverter]",
)
@reading_options
@force_option
def command(
    recipe: str,
    recordings: list[tuple[str, Path]],
    output: Path,
    max_unbalance: float | None,
    reading: Reading,
    force: bool,
) -> None:
    """Fit a recipe to a few recordings of one motor.

    RECIPE needs only the nameplate and the classes. A plot of simulated against measured goes beside the output.
    """
    from statorbench.simulator import calibrate

    result = calibrate(recipe, recordings, output, reading=reading, max_unbalance=max_unbalance, force=force)
    print_table(("Class", "File", "Measured", "Simulated"), result.rows())
    click.echo(f"Wrote {output} and {output.with_suffix('.png')}.", err=True)
