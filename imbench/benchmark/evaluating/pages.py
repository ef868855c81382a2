"""A run on whole pages has a prediction for each page, and a scored row for each formula."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from imbench.adapters.prediction import FAILED, Prediction
from imbench.benchmark.evaluating import summarizing
from imbench.benchmark.evaluating.pictures import page_pictures
from imbench.benchmark.predictions.files import numbered
from imbench.benchmark.predictions.matching import Matched
from imbench.benchmark.store.summary import LISTED_IDS, Listing, Pages, SurplusFormula
from imbench.benchmark.store.tables import Columns
from imbench.latex.encoding import readable
from imbench.manifests.dataset import Sample
from imbench.manifests.errata import Errata
from imbench.plurals import counted
from imbench.scoring.pages import MatchedPage, MatchedPages
from imbench.scoring.scorer import Scorer

_LISTED_CHARACTERS = 200
_FEW_PAGES = 10


@dataclass(frozen=True)
class PageResults:
    """Each list has an item for each page."""

    rules: str
    inputs: Sequence[Sample]
    predictions: Sequence[Prediction]
    """A page that was too large to match has the status `error` here."""
    matches: Sequence[MatchedPage]

    @property
    def surplus(self) -> int:
        return sum(len(page.surplus) for page in self.matches)

    def record(self, rows: Sequence[Prediction]) -> Pages:
        listed = [(page.id, found.text) for page in self.matches for found in page.surplus]
        return Pages(
            n=len(self.matches),
            rules=self.rules,
            statuses=summarizing.status_counts(self.predictions),
            missing=Listing.of([p.id for p in self.predictions if p.status == "missing"]),
            failed=Listing.of([p.id for p in self.predictions if p.status in FAILED]),
            not_found=Listing.of([row.id for row in rows if row.answered and not row.text]),
            surplus=[
                SurplusFormula(page, text[:_LISTED_CHARACTERS])
                for page, text in listed[:LISTED_IDS]
            ],
        )

    def notes(self) -> list[str]:
        if (count := sum(bool(page.rows) for page in self.matches)) >= _FEW_PAGES:
            return []
        return [
            f"Intervals resample pages. With formulas on only {counted(count, 'page')}, they may "
            "be much too narrow."
        ]

    def columns(self, missed: Sequence[bool]) -> Columns:
        """Give the content of `pages.parquet`. `missed` has an item for each formula."""
        pages = self.matches
        misses = [sum(missed[i] for i in page.rows) + len(page.surplus) for page in pages]
        images, left_out = page_pictures(self.inputs, misses)
        return {
            "page": [readable(page.id) for page in pages],
            "status": [prediction.status for prediction in self.predictions],
            "error": [readable(prediction.error) for prediction in self.predictions],
            # One character stands for each that cannot be stored, so that the spans still fit.
            "markdown": [page.markdown.encode(errors="replace").decode() for page in pages],
            "rows": [page.rows for page in pages],
            "spans": [[list(map(list, spans)) for spans in page.spans] for page in pages],
            "surplus": [[[found.start, found.end] for found in page.surplus] for page in pages],
            "image": images,
            "image_left_out": left_out,
        }


def corrected_rows(
    scorer: Scorer, errata: Errata, markdowns: dict[str, str], samples: Sequence[Sample]
) -> dict[int, tuple[str, Sample]]:
    """Match each page that has errata again, since a right label may take another formula.

    Return the answer and the corrected row for each row of those pages, by its place.
    """
    changed = errata.corrected(samples)
    pages = {row.page: markdowns[row.page] for row in changed.values()}
    rows = {i: changed.get(i, row) for i, row in enumerate(samples) if row.page in pages}
    found = scorer.match_pages(pages, list(rows.values()))
    return dict(zip(rows, zip(found.answers, found.samples, strict=True), strict=True))


def formula_rows(
    inputs: Sequence[Sample], by_page: Matched, found: MatchedPages, rules: str
) -> tuple[Matched, PageResults]:
    """Give each formula a prediction, which has its answer and the status of its page."""
    pages = [
        replace(prediction, status="error", error=match.error) if match.error else prediction
        for prediction, match in zip(by_page.predictions, found.pages, strict=True)
    ]
    by_id = {page.id: page for page in pages}
    rows = [
        Prediction(sample.id, answer, page.status, page.seconds, page.error)
        for sample, answer in zip(found.samples, found.answers, strict=True)
        for page in [by_id[sample.page]]
    ]
    matched = replace(by_page, predictions=rows, entries=numbered(rows))
    return matched, PageResults(rules, inputs, pages, found.pages)
