"""Command-line commands for the book, its studies and its course."""

from pathlib import Path

import click

from genepanel.app.cli.options import JOBS, SCHEDULER

OUTPUT_DIRECTORY = click.option(
    "--out",
    "output_directory",
    type=click.Path(file_okay=False, path_type=Path),
    default="genepanel-out",
    show_default=True,
    help="Output directory for notebooks and pages. Existing files are kept.",
)


@click.command()
@click.argument("study", required=False)
@click.option("--fresh", is_flag=True, help="Ignore stored runs, and compute them all.")
@JOBS
@SCHEDULER
@OUTPUT_DIRECTORY
def reproduce(study: str | None, fresh: bool, output_directory: Path) -> None:
    """Compute the missing runs and re-execute the notebooks.

    STUDY is fnro, mpac, beyond, guards, diagnostics, course or another directory of the
    book's notebooks; the default is all. A clone is updated in place, and a wheel
    writes to --out.

    STUDY may also be league, which needs mealpy, or a directory that `new` wrote, which
    is updated in place. These are run only if they are named.

    After an interruption, the same command resumes.
    """
    from genepanel_book.pages.reproduce import reproduce_pages

    study = study and study.removeprefix("./").removesuffix("/")
    for message in reproduce_pages(study, fresh, output_directory):
        click.echo(message)


@click.command()
@click.argument("study")
def new(study: str) -> None:
    """Write the directory STUDY, a chapter that reproduces a paper.

    It has a parameterised notebook, the protocol, and a CSV file for the published
    numbers. Its example runs offline, in seconds. Nothing is overwritten.
    """
    from genepanel_book.pages.scaffold import create_study

    for file in create_study(study):
        click.echo(f"Wrote {file}")
    click.echo(f"To execute it: genepanel run {study}")


@click.command()
@click.argument("notebook")
@click.option(
    "-p",
    "raw_values",
    type=(str, str),
    multiple=True,
    metavar="NAME VALUE",
    help="Set a parameter; may be repeated.",
)
@JOBS
@OUTPUT_DIRECTORY
def run(
    notebook: str, raw_values: tuple[tuple[str, str], ...], output_directory: Path
) -> None:
    """Execute one NOTEBOOK with new parameters, as .ipynb and .html.

    NOTEBOOK is a page's name, as in its URL, the whole URL, or a STUDY from `new`.

    For example: genepanel run fnro/accuracy -p dataset srbct -p sizes 3,5
    """
    from genepanel_book.pages import rerun

    for file in rerun.run_page(notebook, dict(raw_values), output_directory):
        click.echo(f"Wrote {file}")


@click.command()
@click.argument("directory", type=click.Path(file_okay=False, path_type=Path))
@click.option("--solutions", is_flag=True, help="Include the solutions.")
@click.option(
    "--seed",
    type=click.IntRange(0, 1_000_000),
    default=0,
    help="Random seed of the exercises; the book uses 0.",
)
@click.option(
    "--nbgrader",
    is_flag=True,
    help="Write an nbgrader course, with hidden tests and a variant for each student.",
)
@click.option("--slides", is_flag=True, help="Write slides, which open offline.")
def course(
    directory: Path, solutions: bool, seed: int, nbgrader: bool, slides: bool
) -> None:
    """Write the twelve lessons to DIRECTORY, as notebooks that check your answers.

    With --nbgrader, each --seed assigns every student a different variant.
    """
    if nbgrader and (slides or solutions):
        raise click.UsageError("--nbgrader excludes --slides and --solutions.")
    if slides and seed:  # slides show the book's stored results
        raise click.UsageError(f"--seed must be 0 with --slides; got {seed}.")

    from genepanel_book.pages.course import export

    if nbgrader:
        _, *sources = export.write_assignments(directory, seed)
        click.echo(
            f"Wrote {len(sources)} assignments. They include solutions; to generate "
            f'student copies, run in {directory}: nbgrader generate_assignment "*"'
        )
    elif slides:
        files = export.write_slides(directory, solutions)
        click.echo(f"Wrote {len(files)} slide decks. Open {files[0]} in a browser.")
    else:
        files = export.write_handouts(directory, solutions, seed)
        click.echo(f"Wrote {len(files)} lessons. Open {files[0]} in JupyterLab.")


@click.command()
def book() -> None:
    """Build the HTML book and print its URL."""
    from genepanel_book.pages.book import build_book

    click.echo(f"The book is at {build_book().as_uri()}")
