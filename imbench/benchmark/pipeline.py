"""The steps of `run` and `score`: load the data, get the predictions, score them and store them."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from imbench.adapters.model import Model
from imbench.adapters.prediction import Prediction
from imbench.adapters.redaction import redact_text, secrets_of
from imbench.benchmark import earlier_runs
from imbench.benchmark.evaluating.evaluation import Evaluation, evaluate, run_recipe
from imbench.benchmark.evaluating.pictures import load_as_stored
from imbench.benchmark.evaluating.subsets import (
    TrainingOverlap,
    find_training_overlap,
    load_training,
)
from imbench.benchmark.job import Job, limited, model_inputs
from imbench.benchmark.predictions.files import (
    Entry,
    control_character_notes,
    entries_digest,
    is_run,
    numbered,
    only_table,
    read_folder,
    read_predictions,
    require_columns,
)
from imbench.benchmark.predictions.matching import Matched, match
from imbench.benchmark.predictions.model_changes import changed_identity, model_identity
from imbench.benchmark.predictions.page_files import read_pages
from imbench.benchmark.predictions.predicting import (
    Predicting,
    inference_record,
    model_record,
    predict_all,
    require_an_image,
    warn_of_gaps,
)
from imbench.benchmark.store import run_folder
from imbench.benchmark.store.provenance import Inputs, ModelRecord, Provenance, RunRecord
from imbench.benchmark.store.stored_run import StoredRun, load_run
from imbench.benchmark.store.summary import Summary
from imbench.benchmark.store.tables import hide_pandas
from imbench.errors import InputError
from imbench.manifests.dataset import Dataset
from imbench.manifests.describing import TableOptions, is_named
from imbench.manifests.digests import content_digest, file_checksum
from imbench.manifests.sources.archives import archive_stem, opened
from imbench.storage import real_path

Result = StoredRun | Evaluation
"""A job that writes a report leaves a run's folder, and any other stays in memory."""

_NO_MAPS = (
    "--attention was given, but the model returned no attention maps, so the report has none. "
    'An adapter returns them under "attention", beside "text".'
)


def run_model(job: Job, how: Predicting) -> StoredRun:
    """Run a model and score it. The same job continues where an earlier one stopped.

    With no `out`, the answers of a finished run of the same model on the same data are used again.
    """
    model = how.model
    with job.started() as job:
        whole = job.load(need_images=True)
        dataset = limited(whole, how.limit)
        images = model_inputs(dataset)
        require_an_image(images.samples)
        identity = _identity_to_continue(job, how, run_identity(model, dataset))
        folder = _folder(job, model.name, identity, finished_too=how.retry_failed)
        inputs = structs.replace(
            _inputs(job, dataset, folder),
            running=earlier_runs.running_digest(job, how),
            scoring=earlier_runs.scoring_digest(job, dataset),
        )
        earlier = None
        if not (job.out or (folder / run_folder.RECORD).exists()):
            earlier = earlier_runs.run_to_reuse(job, how, identity, inputs, folder)
        if earlier and earlier_runs.is_scored_alike(job, earlier, inputs) and not how.retry_failed:
            return load_run(earlier.folder)
        overlap = _training_overlap(job, dataset)
        samples = {sample.id: sample for sample in dataset.samples}
        recipe = run_recipe(job.scorer, pictures=True, unlabelled=dataset.names_only)

        def render_ahead(rows: Sequence[Prediction]) -> None:
            if not (job.cluster or job.pages):
                texts = [row.scored_text for row in rows]
                job.scorer.render_ahead(texts, [samples[row.id] for row in rows], recipe)

        # A font that a reference lacks stops the job here, before the model has run.
        job.scorer.check_references(dataset.samples)
        with run_folder.claim(folder, identity, inputs, finished_too=how.retry_failed):
            if earlier:
                earlier.copy_predictions(folder)
                how = replace(how, repeat_check=0)  # Its result was copied too.
            elif not job.loaded:  # A suite says this once for each dataset.
                warn_of_gaps(dataset)
            if job.cluster:
                how = replace(how, places=job.cluster.places())
            record = predict_all(folder, images.samples, how, job.progress, render_ahead)
            entries = _entries(folder, secrets_of(model.options))
            matched = match(images, entries, folder / run_folder.PREDICTIONS)
            provenance = Provenance(
                model_record(model, record), dataset is not whole, inference_record(record)
            )
            if model.attention and not any(row.attention for row in matched.predictions):
                dataset = replace(dataset, notes=(*dataset.notes, _NO_MAPS))
            evaluation = _evaluate(job, dataset, matched, provenance, overlap)
            if (folder / run_folder.SUMMARY).exists():  # There was no failed row to retry.
                stored = load_run(folder)
                if _settings(evaluation.summary) <= _settings(stored.summary):
                    return stored
                run_folder.reopen(folder)
            return _store(job, folder, evaluation)


def _settings(summary: Summary) -> set[tuple[str, str]]:
    """List what a command asked of a run's scoring, to tell whether another asks for more."""
    scores = [
        *summary.metrics.values(),
        *(summary.errata.metrics if summary.errata else {}).values(),
    ]
    splits = summary.training.splits if summary.training else {}
    return {
        *(("score", score.signature) for score in scores),
        *(("training", split.digest) for split in splits.values()),
        ("name", summary.model.name),
        ("extra data", summary.model.extra_data),
    }


def run_identity(model: Model, dataset: Dataset) -> dict[str, str]:
    """Give what must stay the same for a model's run to continue."""
    identity = model_identity(model) | _data_identity(dataset)
    if dataset.pages:
        # The data's digest has no page images, so that runs scored without them still compare.
        images = ((page.id, file_checksum(page.image)) for page in dataset.pages if page.image)
        identity["page images"] = content_digest(images)
    return identity


def _identity_to_continue(job: Job, how: Predicting, identity: dict[str, str]) -> dict[str, str]:
    """A run that 0.3.0 began keeps its identity, since its folder's name comes from that."""
    for folder in [job.out] if job.out else sorted(Path("runs").glob("*/")):
        if how.retry_failed or not (folder / run_folder.SUMMARY).exists():
            with suppress(InputError):
                before = run_folder.read_json(folder / run_folder.RECORD, RunRecord).identity
                if not changed_identity(before, identity, how.model) and folder == _folder(
                    job, how.model.name, before, finished_too=how.retry_failed
                ):
                    return before
    return identity


def score_path(job: Job, path: Path) -> Result:
    """Score a file or a folder of predictions, a stored run, or an archive of any of them."""
    with opened(path, job.progress) as place:
        if place != path and (table := only_table(place)):
            return _score_file(job, table)
        if is_run(place):
            return score_run(job, path)
    return _score_folder(job, path) if place.is_dir() else _score_file(job, path)


def _score_folder(job: Job, path: Path) -> Result:
    with job.started() as job:
        dataset = job.load(need_images=False)
        in_ids = {name for row in model_inputs(dataset).samples for name in row.id.split("/")[:-1]}
        with opened(path, job.progress, keep=in_ids) as folder:
            entries = (
                read_pages(folder, dataset, job.tables)
                if job.pages
                else read_folder(folder, dataset, job.tables.encoding)
            )
        name = real_path(path).name if folder == path else archive_stem(path)
        model = ModelRecord(name, entries_digest(entries))
        return score_entries(job, dataset, path, entries, Provenance(model))


def _score_file(job: Job, path: Path) -> Result:
    with job.started() as job:
        dataset = job.load_with(job.tables, need_images=False)
        entries = (read_pages if job.pages else read_predictions)(path, dataset, job.tables)
        model = ModelRecord(Path(path.name.removesuffix(".gz")).stem, file_checksum(path))
        return score_entries(job, dataset, path, entries, Provenance(model))


def score_run(job: Job, folder: Path) -> Result:
    """Score a finished run's predictions again, as a new run."""
    stored = load_run(folder)
    before, path = stored.summary, folder / run_folder.PREDICTIONS
    entries = _entries(stored.folder, stored.secrets)
    data = job.data or stored.data()
    if not job.data and not is_named(data) and not Path(data).exists():
        raise InputError(f"The data of {folder} was {data}, which is not there. Give --data.")
    if job.pages and not before.pages:
        raise InputError(f"The run in {folder} is on single formulas. Leave out --pages.")
    tables, split = _tables_again(job, stored), job.split or before.dataset.split
    placed = replace(job, data=data, split=split, tables=tables, pages=bool(before.pages))
    with placed.started() as placed:
        dataset = placed.load_with(tables, need_images=False)
        if before.perturbation:
            dataset = dataset.perturbed(before.applied_perturbation())
        require_columns(job.tables, dataset.columns, data)
        first = as_before = limited(dataset, before.inputs)
        if before.pages and before.pages.rules != job.scorer.protocol.page_rules:
            # Other rules make other rows of the same truth.
            as_before = limited(load_as_stored(data, before, tables), before.inputs)
        if as_before.digest == before.dataset.digest:
            dataset = first
        elif not job.data and dataset.split == before.dataset.split:
            raise InputError(
                f"{data} has changed since the run in {folder}. "
                "Restore it, or name it with --data to score against it as it is now."
            )
        predicted_by = before.predicted_by or before.command
        provenance = Provenance(before.model, before.partial, before.inference, predicted_by)
        return score_entries(placed, dataset, path, entries, provenance)


def score_entries(
    job: Job, dataset: Dataset, path: Path, entries: Sequence[Entry], provenance: Provenance
) -> Result:
    matched = match(model_inputs(dataset), entries, path)
    dataset = replace(
        dataset, notes=(*dataset.notes, *control_character_notes(matched.predictions))
    )
    overlap = _training_overlap(job, dataset)
    if not job.write_report:
        return _evaluate(job, dataset, matched, provenance, overlap)
    given = content_digest((row.id, row.text, row.status) for row in matched.predictions)
    identity = {"predictions": given, **_data_identity(dataset)}
    if job.seed is not None:
        identity["seed"] = str(job.seed)
    folder = _folder(job, provenance.model.name, identity)
    with run_folder.claim(folder, identity, _inputs(job, dataset, folder)):
        run_folder.write_predictions(folder, matched.predictions)
        return _store(job, folder, _evaluate(job, dataset, matched, provenance, overlap))


def _evaluate(
    job: Job,
    dataset: Dataset,
    matched: Matched,
    provenance: Provenance,
    overlap: TrainingOverlap | None,
) -> Evaluation:
    model = structs.replace(provenance.model, **(job.declared or {}))
    if job.seed is not None:
        model = structs.replace(model, seed=job.seed)
    provenance = structs.replace(provenance, model=model)
    return evaluate(job, dataset, matched, provenance, overlap)


def _store(job: Job, folder: Path, evaluation: Evaluation) -> StoredRun:
    """Write the summary last, so that no finished run lacks its tables or its page."""
    summary = evaluation.summary
    if job.ends_process:
        hide_pandas()
    evaluation.write_tables(folder)
    stored = StoredRun(folder, summary)
    del evaluation  # The report reads the tables back, and can have this memory.
    if job.write_report:
        job.write_report(stored)
    run_folder.write_json(folder / run_folder.SUMMARY, stored.summary)
    return load_run(folder)


def _data_identity(dataset: Dataset) -> dict[str, str]:
    perturbation = {"perturbation": dataset.perturbation.signature} if dataset.perturbation else {}
    return {"data": dataset.digest, **perturbation}


def _entries(folder: Path, secrets: Sequence[str]) -> list[Entry]:
    """The errors that 0.3.0 journalled may quote keys."""
    rows = run_folder.read_journal(folder)
    return numbered(
        [replace(r, error=redact_text(r.error, secrets)) if r.error else r for r in rows]
    )


def _training_overlap(job: Job, dataset: Dataset) -> TrainingOverlap | None:
    if job.train_data is None:
        if job.train_split is not None:
            raise InputError("--train-split names a split of the training data. Give --train-data.")
        return None
    training = load_training(job.train_data, job.train_split, job.progress)
    clean, jobs = dataset.perturbed(None), job.scorer.recipe.settings.jobs
    return find_training_overlap(training, job.source, clean, job.progress, jobs)


def _tables_again(job: Job, stored: StoredRun) -> TableOptions:
    """Add to the user's options those of the stored run that they do not replace."""
    given = job.tables
    if not (stored.folder / run_folder.RECORD).exists():
        return given
    before = stored.table_options()
    kept = (pair for pair in before.columns if pair[0] not in dict(given.columns))
    tables = replace(
        given, columns=(*given.columns, *kept), encoding=given.encoding or before.encoding
    )
    if job.data and real_path(job.data) != real_path(stored.data()):
        # Corrected labels are of the same images, and a built-in dataset has its own.
        return (
            tables if is_named(job.data) else replace(tables, images=given.images or before.images)
        )
    return replace(tables, images=given.images or before.images, exact_names=before.exact_names)


def _inputs(job: Job, dataset: Dataset, folder: Path) -> Inputs:
    images = job.tables.images and job.tables.images.absolute()
    inputs = Inputs(
        data=job.source,
        split=dataset.split,
        images=str(images) if images else None,
        images_from_run=os.path.relpath(images, real_path(folder)) if images else None,
        exact_names=job.tables.exact_names,
    )
    if is_named(job.source):
        return inputs
    place = Path(job.source).absolute()
    return structs.replace(
        inputs,
        data=str(place),
        data_from_run=os.path.relpath(place, real_path(folder)),
        columns=dict(dataset.columns),
        encoding=job.tables.encoding or None,
    )


def _folder(job: Job, name: str, identity: dict[str, str], *, finished_too: bool = False) -> Path:
    label = f"{name}-{job.scorer.protocol.name}"
    if "perturbation" in identity:
        label += f"-{identity['perturbation']}"
    return job.out or run_folder.default_folder(label, identity, finished_too=finished_too)
