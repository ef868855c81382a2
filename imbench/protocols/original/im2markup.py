"""These are the figures of the im2markup scripts, with their smaller denominators and quirks."""

from collections.abc import Collection, Sequence

from rapidfuzz.distance import Levenshtein

from imbench.latex.formula import rewrite2017
from imbench.latex.tokens import BLANKS, words
from imbench.metrics.columns import compare_columns
from imbench.metrics.evidence import Workspace
from imbench.metrics.pair import ngram_statistics
from imbench.protocols.original import figures as usual
from imbench.protocols.original.figures import Original, Share, ShareOf, Shares, Submission, ToolRow

_IMAGE_METRICS = {"image_match", "image_match_no_space", "image_edit"}

Submitted = tuple[str | None, list[tuple[str, str]]]
"""This is a row's prediction, and the reference and prediction of each of its lines in the file."""


def submitted(submission: Submission) -> list[Submitted]:
    samples = submission.samples
    places = {key: i for i, sample in enumerate(samples) for key in (sample.name, sample.id)}
    named = {sample.id: sample.name for sample in samples}
    texts: dict[str, str] = {}
    lines: list[list[tuple[str, str]]] = [[] for _ in samples]
    for line in submission.lines:
        if line.well_formed and (row := line.prediction).answered:
            # The scripts know a row by its name alone, and keep the last prediction under each.
            texts[named.get(row.id, row.id)] = row.text
            # The script for token edits walks the file, and never looks at the test list.
            if line.reference is not None:
                lines[places.get(row.id, 0)].append((line.reference, row.text))
            elif (place := places.get(row.id)) is not None:
                lines[place].append((samples[place].reference, row.text))
    return [(texts.get(sample.name), own) for sample, own in zip(samples, lines, strict=True)]


def shares(rows: Sequence[ToolRow], names: Collection[str], work: Workspace) -> ShareOf:
    def source(text: str) -> str:
        notation = work.tools.notation
        is_ours = notation.rewrite == "im2markup" and not notation.web_commands
        return work.formula(text).tex if is_ours else rewrite2017(text)

    if with_images := not _IMAGE_METRICS.isdisjoint(names):
        texts = (text for row in rows for text in (row.render_reference, row.submitted[0]))
        work.start_rendering(source(text) for text in texts if text is not None)

    def share_of(row: ToolRow) -> Share:
        text, lines = row.submitted
        share: Share = {}
        if "bleu" in names:
            a, b = words(row.reference), words(text or "")
            same = (a, b) == (row.pair.reference, row.pair.prediction)
            share["bleu"] = row.pair.ngrams if same else ngram_statistics(a, b)
        if "token_edit" in names:
            share["token_edit"] = _token_edits(lines)
        # A reference with no image is not counted, and a blank page is an image like any other.
        if with_images and (reference := work.render(source(row.render_reference)).picture):
            prediction = None if text is None else work.render(source(text)).picture
            found = compare_columns(reference, prediction, work.compared)
            share["image_match"] = found.match, 1
            share["image_match_no_space"] = found.match_no_space, 1
            share["image_edit"] = found.length - found.distance, found.length
        return share

    return share_of


def figures(submission: Submission, shares: Shares) -> Original:
    counted: Shares = {}
    for name, table in shares.items():
        if name != "token_edit":
            # A repeated name counts once: its last row for BLEU, and its first for the images.
            order = list(enumerate(map(int, table[:, 0].tolist())))[:: 1 if name == "bleu" else -1]
            table = table[list({submission.samples[place].name: i for i, place in order}.values())]
        # With no token on one side, the script for BLEU fails.
        if name != "bleu" or table[:, 1:3].sum(axis=0).all():
            counted[name] = table[:, :3] if name == "token_edit" else table
    original = usual.figures(submission, counted)
    if "token_edit" in original.rows:
        original.rows["token_edit"] = int(shares["token_edit"][:, 3].sum())
    return original


def fits(name: str, texts: usual.Texts) -> bool:
    """One row is how the scripts' verdict on an odd formula is checked, so it keeps its figures."""
    return len(texts) < 2 or usual.fits_spaced(name, texts)


def _token_edits(lines: Sequence[tuple[str, str]]) -> tuple[int, int, int]:
    """Return the tokens that were kept, the longer lengths, and the number of lines."""
    distance = length = 0
    for line in lines:
        a, b = (text.strip(BLANKS).split(" ") for text in line)
        distance += Levenshtein.distance(a, b)
        length += max(len(a), len(b))
    return length - distance, length, len(lines)
