"""`statorbench list`."""

import click

from statorbench.cli.common import json_option, print_json


@click.command("list")
@click.argument("name", required=False)
@json_option
def command(name: str | None, as_json: bool) -> None:
    """List what is built in, or print NAME's TOML."""
    from statorbench.benchmarks.catalogue import built_in_toml, built_ins

    if name and as_json:
        import tomllib

        print_json(tomllib.loads(built_in_toml(name)))
    elif name:
        click.echo(built_in_toml(name), nl=False)
    elif as_json:
        print_json(built_ins())
    else:
        for kind, summaries in built_ins().items():
            click.secho(kind, bold=True)
            for listed, summary in summaries.items():
                click.echo(f"  {listed:<22} {summary}")
