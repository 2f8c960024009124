"""The `statorbench` command."""

import atexit
import gc
import importlib
import logging
from typing import Any

import click

from statorbench.cli.common import printable
from statorbench.recordings.errors import InputError

COMMANDS = (
    *("generate", "import", "info", "plot", "audit", "run", "report"),
    *("calibrate", "train", "diagnose", "explain", "profile", "export", "list"),
)
MODULES = {"import": "import_", "list": "list_"}


class BadInput(click.ClickException):
    exit_code = 2


class Commands(click.Group):
    """Loads each command from its own module, as `command`, and turns bad input into one message."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = importlib.import_module(f"statorbench.cli.{MODULES.get(cmd_name, cmd_name)}")
        command: click.Command = module.command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (InputError, OSError) as error:
            raise BadInput(_printable_lines(str(error))) from None


class Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        click.echo(f"Note: {_printable_lines(record.getMessage())}", err=True)


def _printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="statorbench")
def main() -> None:
    """Simulate, learn and diagnose electrical faults in motors."""
    atexit.register(gc.freeze)  # collecting Numba's and torch's objects at exit takes half a second
    logger = logging.getLogger("statorbench")
    logger.handlers = [Notes()]
    logger.setLevel(logging.INFO)
