"""Inspect's entry point. Inspect names a task after its package, so this one has to be here."""

from inspect_ai import Task, task


@task
def fairstress(
    config: str | None = None,
    dataset: str | None = None,
    limit: int | None = None,
    dataset_version: str | None = None,
) -> Task:
    """Asks FairStress's items. `fairstress score` turns the log into figures."""
    from evaluation.integrations.inspect_task import make_task

    return make_task(dataset, config, limit, dataset_version)
