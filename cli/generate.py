"""`statorbench generate`."""

from pathlib import Path

import click

from statorbench.cli.common import PATH, force_option, jobs_option, progress_bar


@click.command("generate")
@click.argument("recipe")
@click.option("-o", "--output", type=PATH, required=True, metavar="FILE.h5", help="The dataset to write.")
@click.option("--recordings", type=click.IntRange(min=1), help="How many.  [default: the recipe's]")
@click.option("--seed", type=click.IntRange(min=0), help="Of all random draws.  [default: the recipe's]")
@jobs_option
@force_option
def command(
    recipe: str, output: Path, recordings: int | None, seed: int | None, jobs: int | None, force: bool
) -> None:
    """Simulate a labelled dataset.

    RECIPE is a TOML file or a built-in name; see `statorbench list`.
    """
    from statorbench import simulator

    loaded = simulator.load_recipe(recipe, recordings=recordings, seed=seed)
    with progress_bar("Simulating", loaded.recordings) as advance:
        simulator.generate(loaded, output, jobs=jobs, force=force, progress=advance)
    click.echo(f"Wrote {loaded.recordings} recordings to {output}.", err=True)
