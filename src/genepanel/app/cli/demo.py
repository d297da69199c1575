"""The ``demo`` command."""

import click

METHOD_NAMES = "F-NRO", "rMRMR-MPAC", "PanelSelector"
MAX_WORKERS = 2  # F-NRO takes as long as the other two, to compile and to run


@click.command()
def demo() -> None:
    """Run F-NRO, rMRMR-MPAC and PanelSelector on the embedded Colon data."""
    from genepanel._utils.parallel import get_worker_count, start_workers

    click.echo(
        "Choosing genes for the Colon data by three methods.\n"
        "The first time, they are compiled too, which takes about ten seconds."
    )
    with start_workers(min(get_worker_count(), MAX_WORKERS)) as workers:
        summary_by_method = dict(
            workers.iter_results(_run_method, [(name,) for name in METHOD_NAMES])
        )
    for name in METHOD_NAMES:
        click.echo(f"\n{name}: {summary_by_method[name]}")
    click.echo(
        "\nApparent: on the samples that chose the genes, so optimistic.\n"
        "Held out: with the genes chosen anew in each of 5 folds, twice over."
    )


def _run_method(name: str) -> tuple[str, str]:
    """Run the method `name` on Colon; return `name` and a summary of the result."""
    import genepanel as gp

    colon = gp.load("colon")
    models = gp.FNRO(random_state=0), gp.MPAC(random_state=0), gp.PanelSelector(5)
    model = models[METHOD_NAMES.index(name)].fit(colon.X, colon.y)
    assessment = gp.assess(
        model,
        colon.X,
        colon.y,
        n_repeats=2,
        n_permutations=0,
        baselines=False,
        n_jobs=1,
    )
    return name, (
        f"{', '.join(model.get_feature_names_out())}\n"
        f"  Accuracy: {model.apparent_accuracy_:.1%} apparent, "
        f"{assessment.accuracy:.1%} held out"
    )
