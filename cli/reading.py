"""The options that say how to read a user's files."""

import functools
from collections.abc import Callable
from typing import Any

import click

from statorbench.cli.common import split_list
from statorbench.recordings.readers.reading import Reading


def _pairs(items: tuple[str, ...]) -> dict[str, str]:
    pairs = {name.strip(): value.strip() for name, _, value in (item.partition("=") for item in items)}
    if len(pairs) < len(items) or not all(pairs.values()):
        raise click.BadParameter(
            "write NAME=VALUE for each channel, with commas between, and each name once."
        )
    return pairs


def _channels(
    context: click.Context, option: click.Parameter, text: str | None
) -> tuple[str, ...] | dict[str, str]:
    items = split_list(context, option, text)
    return _pairs(items) if text and "=" in text else items


def _scale(context: click.Context, option: click.Parameter, text: str | None) -> dict[str, float]:
    pairs = _pairs(split_list(context, option, text))
    try:
        return {name: float(factor) for name, factor in pairs.items()}
    except ValueError:
        raise click.BadParameter("each factor must be a number, as in ia=10,ib=-0.5.") from None


OPTIONS = {
    "sample_rate_hz": click.option(
        "--sample-rate",
        "sample_rate_hz",
        type=float,
        metavar="HZ",
        help="The rate, where the file doesn't tell.",
    ),
    "channels": click.option(
        "--channels",
        callback=_channels,
        metavar="NAMES",
        help="Name the data columns in order (ia,ib,ic; - skips one), or pick them (ia=CH1,ib=CH2).",
    ),
    "scale": click.option(
        "--scale", callback=_scale, metavar="FACTORS", help="Multiply channels, as for clamps: ia=10,ib=-10."
    ),
    "interpolate": click.option(
        "--interpolate", is_flag=True, help="Bridge gaps, missing values and uneven time."
    ),
    "variable": click.option(
        "--variable", metavar="NAME", help="The array, struct, TDMS group or sheet to read."
    ),
    "axes": click.option(
        "--axes",
        callback=split_list,
        metavar="NAMES",
        help="An array's axes, such as recording,time,channel.",
    ),
    "decimal": click.option(
        "--decimal", type=click.Choice([".", ","]), help="The decimal mark, where it is unclear."
    ),
}


def reading_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options, and hand them to the command as one `reading`."""

    @functools.wraps(command)
    def with_reading(*arguments: Any, **options: Any) -> Any:
        reading = Reading(**{name: options.pop(name) for name in OPTIONS})
        return command(*arguments, reading=reading, **options)

    decorated: Callable[..., Any] = with_reading
    for option in reversed(OPTIONS.values()):
        decorated = option(decorated)
    return decorated
