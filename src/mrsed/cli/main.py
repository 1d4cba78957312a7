"""The `mrsed` command. Each subcommand imports what it needs when it runs, so that help is quick."""

from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from mrsed.cli.detect import detect
from mrsed.cli.evaluate import evaluate
from mrsed.cli.export import export
from mrsed.cli.review import review
from mrsed.cli.run import PassThrough, run
from mrsed.cli.survey import survey
from mrsed.cli.train import train
from mrsed.errors import InputError


class _Commands(TyperGroup):
    """Shows a fault in the user's files or machine as a message, with no traceback."""

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # Typer ends quietly
        except (InputError, OSError) as error:
            cause = str(error)
            if isinstance(error, OSError) and error.filename:
                cause = f"{error.filename2 or error.filename}: {error.strerror}"
            typer.echo(f"Error: {cause}", err=True)
            raise typer.Exit(1) from None


app = typer.Typer(
    cls=_Commands,
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"mrsed {version('mrsed')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit."),
    ] = False,
) -> None:
    """Sound event detection: train a detector, find events in recordings, and score them."""


app.command()(train)
app.command()(detect)
app.command()(review)
app.command()(survey)
app.command()(evaluate)
app.command()(export)
app.command(cls=PassThrough, add_help_option=False)(run)
