"""`statorbench train`."""

from pathlib import Path
from typing import Any

import click

from statorbench.cli.common import PATH, budget_option, device_option, force_option, progress_bar, set_option


@click.command("train")
@click.argument("dataset")
@click.option("--learner", required=True, metavar="NAME", help="See `statorbench list`; or module:function.")
@click.option("-o", "--output", required=True, type=PATH, help="The model file to write.")
@budget_option
@set_option
@click.option(
    "--seed", type=click.IntRange(min=0), default=0, show_default=True, help="Of weights and windows."
)
@device_option
@force_option
def command(dataset: str, learner: str, output: Path, budget: str | None, **options: Any) -> None:
    """Train one model to keep.

    DATASET is a built-in name, a recipe or an .h5 file. --set takes any key of a study's grid, and window_ms.
    """
    from statorbench.benchmarks import train

    with progress_bar("Training") as advance:
        card = train(dataset, learner, output, budget=budget or "standard", progress=advance, **options).card
    task, scores = card.task, card.validation
    click.echo(
        f"Wrote {output}: {learner}, {len(task.labels)} classes, from {1000 * card.window_s:.4g} ms of "
        f"{' '.join(task.channels)} at {task.sample_rate_hz:g} Hz.\n"
        f"Validation: accuracy {scores['accuracy']:.1%}, balanced {scores['balanced_accuracy']:.1%}, on "
        f"{scores['windows']:.0f} windows. They also chose the model, so expect less on new data."
    )
    if card.healthy is not None:
        click.echo(
            f"Alarm: a fault's probability at {card.alarm.threshold:g} for {card.alarm.persistence_ms:g} ms."
        )
