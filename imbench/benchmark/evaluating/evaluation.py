"""An evaluation is a dataset's predictions with their scores. It gives a run's files."""

import platform
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from imbench import __version__
from imbench.benchmark.evaluating import summarizing
from imbench.benchmark.evaluating.pages import PageResults, corrected_rows, formula_rows
from imbench.benchmark.evaluating.pictures import run_pictures
from imbench.benchmark.evaluating.rescoring import (
    CorrectedScores,
    ScoredCandidates,
    score_candidates,
    score_corrected,
)
from imbench.benchmark.evaluating.subsets import TrainingOverlap, subset_scores, training_record
from imbench.benchmark.evaluating.unlabelled import (
    NO_FAULT,
    doubt_ranks,
    label_free_metrics,
    label_free_notes,
    with_model_figures,
)
from imbench.benchmark.job import Job, model_inputs
from imbench.benchmark.predictions.matching import Matched
from imbench.benchmark.predictions.predicting import latency_record, total_usage
from imbench.benchmark.store import run_folder
from imbench.benchmark.store.provenance import ModelRecord, Provenance
from imbench.benchmark.store.summary import DatasetRecord, ProtocolRecord, Summary, ToolchainRecord
from imbench.benchmark.store.tables import Columns, sample_columns, write_pictures, write_table
from imbench.errors import SetupError
from imbench.manifests.dataset import Dataset
from imbench.metrics.metric import Metric
from imbench.metrics.renders import ERRORS, RENDERS
from imbench.metrics.text import TOKENS
from imbench.metrics.trees.metrics import VERDICTS
from imbench.protocols.original.figures import (
    Original,
    Submission,
    original_figures,
    submitted_texts,
)
from imbench.scoring.scorer import Scorer
from imbench.scoring.scores import Scores
from imbench.scoring.shard import Recipe


@dataclass(frozen=True)
class Evaluation:
    dataset: Dataset
    matched: Matched
    scorer: Scorer
    scores: Scores
    provenance: Provenance
    command: str
    overlap: TrainingOverlap | None
    original: Original
    pages: PageResults | None = None
    candidates: ScoredCandidates | None = None
    corrected: CorrectedScores | None = None

    @property
    def judge(self) -> Metric:
        """Return the verdict that decides which rows are misses."""
        return summarizing.choose_judge(self.scores.metrics)

    @property
    def hits(self) -> list[bool]:
        if self.dataset.names_only:
            return [not fault for fault in self.scores.details.columns["error_class"]]
        if self.judge in self.scores.metrics:
            return self.scores.rows[self.judge.name]
        columns = self.scores.details.columns
        tokens = zip(columns["reference_tokens"], columns["prediction_tokens"], strict=True)
        return [bool(a) and a == b for a, b in tokens]

    @cached_property
    def columns(self) -> Columns:
        columns = sample_columns(self.dataset.samples, self.matched.predictions, self.scores)
        columns["missed"] = [not hit for hit in self.hits]
        if self.candidates:
            columns["right_candidate"] = self.candidates.first_right
        if self.corrected:
            columns["correction"] = self.corrected.corrections
            columns["missed_if_corrected"] = [not hit for hit in self.corrected.hits]
        if self.overlap:
            columns["seen"] = self.overlap.seen
        return columns

    def write_tables(self, folder: Path) -> None:
        write_table(folder / run_folder.SAMPLES, self.columns)
        predictions, missed = self.matched.predictions, self.columns["missed"]
        ranks = doubt_ranks(missed, predictions) if self.dataset.names_only else missed
        renders = self.scores.details.pictures
        pictures = run_pictures(self.dataset.samples, predictions, ranks, renders)
        write_pictures(folder / run_folder.PICTURES, pictures)
        if self.pages:
            write_table(folder / run_folder.PAGES, self.pages.columns(self.columns["missed"]))

    @cached_property
    def summary(self) -> Summary:
        dataset, scores, protocol = self.dataset, self.scores, self.scorer.protocol
        samples, predictions, statistics = (
            dataset.samples,
            self.matched.predictions,
            scores.statistics,
        )
        original, provenance, pages = self.original, self.provenance, self.pages
        calls = pages.predictions if pages else predictions
        versions, unlabelled = self.scorer.tools.versions(), dataset.names_only
        warnings = [
            *summarizing.warnings(dataset, self.scorer, scores),
            *(pages.notes() if pages else ()),
            *_prompt_notes(provenance.model),
        ]
        background = [
            *summarizing.background_notes(dataset, self.scorer, scores),
            *(label_free_notes(scores, predictions) if unlabelled else ()),
        ]
        return Summary(
            format=run_folder.FORMAT,
            n=len(samples),
            statuses=summarizing.status_counts(predictions),
            failures=summarizing.commonest_failures(predictions),
            ids=summarizing.unmatched_ids(self.matched),
            headline=scores.metrics[0].name,
            metrics=summarizing.metric_entries(scores, dataset),
            surplus=pages.surplus if pages else None,
            pages=pages.record(predictions) if pages else None,
            subsets=subset_scores(statistics, samples),
            training=training_record(self.overlap, statistics, samples) if self.overlap else None,
            errata=self.corrected.record if self.corrected else None,
            confidence=None
            if unlabelled
            else summarizing.confidence_record(self.judge.name, dataset, predictions, self.hits),
            candidates=self.candidates.record if self.candidates else None,
            original=original.values,
            original_rows=original.rows,
            missed_by=NO_FAULT if unlabelled else self.judge.name,
            error_classes=summarizing.error_classes(scores),
            style_only_misses=summarizing.flag_count(scores, "only_style"),
            text=summarizing.text_record(self.scorer, scores),
            answers=summarizing.answers_record(self.scorer, predictions, scores),
            references={} if unlabelled else summarizing.reference_faults(scores),
            notes=[*warnings, *background],
            background_notes=background,
            dataset=DatasetRecord(
                **{key: getattr(dataset, key) for key in DatasetRecord.__struct_fields__}
            ),
            protocol=ProtocolRecord(
                protocol.name,
                protocol.version,
                protocol.description,
                protocol.digest,
                headline=(scores if unlabelled else protocol).metrics[0].name,
            ),
            model=provenance.model,
            inference=provenance.inference,
            partial=provenance.partial,
            unlabelled=unlabelled,
            perturbation=str(dataset.perturbation or ""),
            predicted_by=provenance.predicted_by,
            command=self.command,
            latency=latency_record(calls),
            usage=total_usage(calls),
            toolchain=ToolchainRecord(**versions) if versions else None,
            imbench=__version__,
            python=platform.python_version(),
            system=f"{platform.system()} {platform.machine()}",
            finished=run_folder.timestamp(),
        )


def run_recipe(scorer: Scorer, *, pictures: bool, unlabelled: bool = False) -> Recipe:
    """Add what a run records besides its scores: the tokens and, where TeX runs, what it said.

    A report also shows the renders. If no score needs them, it does without a rasteriser.
    """
    recipe = replace(scorer.recipe, also=frozenset({TOKENS.name}), original=not unlabelled)
    if unlabelled:
        recipe = replace(recipe, metrics=label_free_metrics(scorer))
    if not {RENDERS, ERRORS, VERDICTS}.intersection(recipe.evidence):
        return recipe
    if pictures:
        try:
            RENDERS.check(scorer.tools)
        except SetupError:
            pictures = False
    also = (TOKENS, ERRORS, RENDERS) if pictures else (TOKENS, ERRORS)
    return replace(recipe, also=frozenset(kind.name for kind in also), pictures=pictures)


def evaluate(
    job: Job,
    dataset: Dataset,
    matched: Matched,
    provenance: Provenance,
    overlap: TrainingOverlap | None,
) -> Evaluation:
    """Score the predictions. If the dataset has pages, `matched` has one for each page."""
    scorer, errata, progress = job.scorer, job.errata, job.progress
    tool, pages, rematched = scorer.protocol.original, None, {}
    if dataset.pages:
        markdowns = {page.id: page.scored_text for page in matched.predictions}
        rules = scorer.protocol.page_rules
        answered = scorer.match_pages(markdowns, dataset.samples)
        if errata:
            rematched = corrected_rows(scorer, errata, markdowns, dataset.samples)
        matched, pages = formula_rows(model_inputs(dataset).samples, matched, answered, rules)
        # Where a formula's place on its page is not known, it has no picture of its own.
        own = (row if row.crop else replace(row, image=None) for row in answered.samples)
        dataset = replace(dataset, samples=tuple(own))
    if dataset.names_only:
        recipe = run_recipe(scorer, pictures=job.write_report is not None, unlabelled=True)
        texts = [prediction.scored_text for prediction in matched.predictions]
        scores = scorer.score_samples(
            texts, dataset.samples, recipe, progress=progress, cluster=job.cluster
        )
        scores = with_model_figures(scores, recipe, matched.predictions)
        return Evaluation(
            dataset, matched, scorer, scores, provenance, job.command, overlap, Original({}, {})
        )
    submission = Submission(dataset.samples, matched.predictions, matched.entries)
    scores = scorer.score_samples(
        [prediction.scored_text for prediction in matched.predictions],
        dataset.samples,
        run_recipe(scorer, pictures=job.write_report is not None),
        submitted=submitted_texts(tool, submission),
        progress=progress,
        cluster=job.cluster,
    )
    original = original_figures(tool, submission, scores.details.shares).only(scores)
    found = Evaluation(
        dataset, matched, scorer, scores, provenance, job.command, overlap, original, pages
    )
    judge, hits, corrected = found.judge, found.hits, None
    if errata:
        signatures = summarizing.run_signatures(scores, dataset)
        corrected = score_corrected(scorer, errata, scores, signatures, judge, hits, rematched)
    rows = dataset.samples, matched.predictions
    candidates = score_candidates(scorer, judge, *rows, hits, progress)
    return replace(found, candidates=candidates, corrected=corrected)


def _prompt_notes(model: ModelRecord) -> list[str]:
    """The `hf:` adapter says so in its details when it had to guess the prompt."""
    note = model.details.get("prompt_note") if isinstance(model.details, dict) else None
    return [note] if isinstance(note, str) else []
