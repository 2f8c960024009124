"""Options and printing that several commands share."""

import json
import tomllib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

PATH = click.Path(path_type=Path)


def split_list(context: click.Context, option: click.Parameter, text: str | None) -> tuple[str, ...]:
    return tuple(item.strip() for item in text.split(",")) if text else ()


def _parse_settings(
    context: click.Context, option: click.Parameter, pairs: tuple[str, ...]
) -> dict[str, Any]:
    settings = {}
    for pair in pairs:
        key, equals, text = (part.strip() for part in pair.partition("="))
        if not equals:
            raise click.BadParameter(f"{pair!r} is not KEY=VALUE.")
        settings[key] = _parse_value(text)
    return settings


def _parse_value(text: str) -> Any:
    """Read a TOML value; bare words are text, and commas make a list."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return [_parse_value(item.strip()) for item in text.split(",")] if "," in text else text


force_option = click.option("--force", is_flag=True, help="Replace an existing file.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
jobs_option = click.option("--jobs", type=click.IntRange(min=1), help="Cores to use.  [default: all]")
set_option = click.option(
    "--set",
    "settings",
    metavar="KEY=VALUE",
    multiple=True,
    callback=_parse_settings,
    help="Change a setting.",
)
budget_option = click.option(
    "--budget", type=click.Choice(["quick", "standard", "paper"]), help="How long to train."
)
device_option = click.option(
    "--device", default="cpu", show_default=True, help="Train on cpu, cuda or cuda:N."
)
own_learner_option = click.option(
    "--learner", metavar="MODULE:FUNCTION", help="Your own learner, if the model was made with one."
)


def stated(options: dict[str, Any]) -> dict[str, Any]:
    """Return the options that were given, so that the called function's defaults serve for the rest."""
    return {key: value for key, value in options.items() if value not in (None, ())}


def printable(text: str) -> str:
    """Keep the control characters in a label or a name from steering the terminal."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2, allow_nan=False))


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]], title: str | None = None) -> None:
    """Print a table whose cells are shown as they are, never read as markup."""
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    table = Table(
        *(Column(printable(name), overflow="fold") for name in columns),
        title=title,
        title_justify="left",
        box=box.SIMPLE_HEAD,
    )
    for row in rows:
        table.add_row(*(printable(str(cell)) for cell in row))
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 200
    console.print(table)


@contextmanager
def progress_bar(description: str, total: float | None = None) -> Iterator[Callable[..., None]]:
    """Yield `advance(amount, total=None)`, which moves a bar with the time left on stderr."""
    from rich.console import Console
    from rich.progress import Progress, TimeElapsedColumn

    console = Console(stderr=True)
    columns: tuple[Any, ...] = (*Progress.get_default_columns(), "left,", TimeElapsedColumn(), "gone")
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal, speed_estimate_period=1e9
    ) as progress:
        task = progress.add_task(description, total=total)
        yield lambda amount, total=None: progress.update(task, advance=amount, total=total)
