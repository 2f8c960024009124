"""`statorbench export`."""

from pathlib import Path
from typing import Any

import click

from statorbench.cli.common import PATH, force_option, own_learner_option


@click.command("export")
@click.argument("model", type=PATH)
@click.option("-o", "--output", required=True, type=PATH, help="The ONNX file to write.")
@click.option("--int8", is_flag=True, help="Quantise the convolutions. Needs --data.")
@click.option("--data", metavar="DATASET", help="The training data, to calibrate and to compare on.")
@click.option("--test-data", metavar="DATASET", help="Compare on this instead.")
@own_learner_option
@force_option
def command(model: Path, output: Path, **options: Any) -> None:
    """Write a network as one ONNX file.

    It takes float32 [batch, channel, time] in physical units, and gives class probabilities.
    """
    from statorbench.benchmarks import export

    exported = export(model, output, **options)
    kind = f"{exported.int8_share:.0%} of the convolutions' work in int8" if exported.int8_share else "fp32"
    click.echo(f"Wrote {output}: {exported.file_bytes / 1e6:.3g} MB, {kind}, checked against PyTorch.")
    if found := exported.comparison:
        click.echo(
            f"Accuracy on {found.windows} {found.part} windows: {found.accuracy_before:.2%} before, "
            f"{found.accuracy_after:.2%} after. {found.changed_answers} answer(s) changed, and a probability "
            f"by at most {found.largest_difference:.2g}."
        )
