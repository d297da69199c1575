"""Update the stored runs and the pages of a study, or of the whole book."""

import time
from collections.abc import Iterator
from pathlib import Path

from genepanel._utils import validation
from genepanel_book import paths, studies
from genepanel_book.pages import notebooks, rerun, sources
from genepanel_book.runs import SHIPPED
from genepanel_book.studies import league
from genepanel_book.studies.reproduce import reproduce_study
from genepanel_book.studies.study import list_book_studies, list_study_jobs, load_study


def reproduce_pages(
    study_name: str | None, fresh: bool, output_directory: Path
) -> Iterator[str]:
    """Compute the missing runs and execute the pages; yield a message for each step."""
    names = [*studies.PROTOCOLS, *list_book_studies()]
    is_external = False
    if study_name is None:
        pages = notebooks.list_pages()
    else:
        is_external = paths.find_root(study_name) != paths.NOTEBOOKS
        files = Path().glob(f"*/{paths.PROTOCOL_FILE}")
        external_names = [study_name] * is_external + [f.parent.name for f in files]
        directories = [name.partition("/")[0] for name in sources.list_sources()]
        choices = dict.fromkeys([*names, *directories, "league", *external_names])
        validation.check_choice("STUDY", study_name, choices)
        names = [study_name] if is_external or study_name in names else []
        pages = notebooks.list_study_pages(study_name)
    is_in_place = is_external or paths.CLONE is not None
    for page in pages:
        notebooks.check_notebook_unedited(page)

    if study_name == "league":
        league.run_league(fresh).save(
            league.DIRECTORY if is_in_place else output_directory / "league"
        )
    for name in names:
        yield from _update_runs(name, fresh, is_in_place)
    for page in pages:
        if is_in_place:
            notebooks.refresh_page(page)
        else:
            notebook = notebooks.execute_notebook(page.build_notebook())
            rerun.save_notebook(notebook, page, output_directory)
        yield f"Executed {page.name}"


def _update_runs(name: str, fresh: bool, is_in_place: bool) -> Iterator[str]:
    start_time = time.perf_counter()
    if name in studies.PROTOCOLS:
        jobs, directory, runs_directory = (
            studies.PROTOCOLS[name](),
            None,
            SHIPPED / name,
        )
    else:
        study, defaults = load_study(name), sources.read_study_defaults(name)
        jobs, directory = list_study_jobs(study, defaults), study.directory
        runs_directory = directory / "runs"
    export_directory = runs_directory if is_in_place else None
    result = reproduce_study(name, jobs, fresh, export_directory, directory)
    minutes = (time.perf_counter() - start_time) / 60
    yield (
        f"{name}: computed {result.computed_count} of {result.job_count} runs, "
        f"{minutes:.1f} min"
    )
    for dataset, reason in result.load_errors.items():
        yield f"{name}: {dataset} was not run. {reason}"
    if fresh:
        yield f"{name}: {result.differing_count} differ from the stored runs."
