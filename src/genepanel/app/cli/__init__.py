"""The ``genepanel`` command group. Subcommands import their dependencies lazily."""

import atexit
import gc
import io
import os
import sys
from functools import partial
from importlib.metadata import entry_points
from typing import Any

import click

from genepanel._utils.messages import InputError, option_formatter
from genepanel.app.cli.compare import compare
from genepanel.app.cli.demo import demo
from genepanel.app.cli.options import as_flag
from genepanel.app.cli.predict import adapt, predict, rule
from genepanel.app.cli.select import inspect, select

GC_THRESHOLD = 100_000  # allocations between two collections


class Commands(click.Group):
    """A command group that reports input errors without a traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        # One thread in each process, so that --jobs is the number of cores in use.
        for library_prefix in "OMP", "OPENBLAS", "MKL":
            os.environ.setdefault(f"{library_prefix}_NUM_THREADS", "1")
        # Collecting the libraries' objects, at import and at exit, frees nothing and
        # would take a sixth of a short command.
        ctx.call_on_close(partial(gc.set_threshold, *gc.get_threshold()))
        gc.set_threshold(GC_THRESHOLD)
        atexit.register(gc.freeze)
        # A name that the terminal cannot show, such as ERα, is spelt out as ER\u03b1.
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        context_token = option_formatter.set(as_flag)
        ctx.call_on_close(lambda: option_formatter.reset(context_token))
        try:
            return super().invoke(ctx)
        except ModuleNotFoundError as error:
            raise click.ClickException(
                f"{error}. To install the optional dependencies, run in the repository "
                'root: pip install -e ".[book]"'
            ) from None
        except BrokenPipeError:
            raise  # click ends quietly
        except MemoryError as error:
            raise click.ClickException(f"Out of memory. {error}".strip()) from None
        except FileNotFoundError as error:
            message = error.filename and f"No such file or directory: {error.filename}"
            raise click.ClickException(message or str(error)) from None
        except (InputError, OSError) as error:
            raise click.ClickException(str(error)) from None


@click.group(
    cls=Commands,
    commands=[
        *(inspect, select, predict, adapt, rule, compare, demo),
        # Those of the book, which the library does not import.
        *(
            entry_point.load()
            for entry_point in entry_points(group="genepanel.commands")
        ),
    ],
)
@click.version_option(package_name="genepanel")
def main() -> None:
    """Choose a few genes that classify a cancer, and reproduce the papers that do."""
