"""The render metrics, and the evidence that they read: TeX's errors, and the pictures."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import NamedTuple

from imbench.metrics.columns import ColumnComparison, compare_columns, keys_of
from imbench.metrics.evidence import Evidence, Workspace
from imbench.metrics.metric import Metric, verdict
from imbench.metrics.pair import Pair
from imbench.renderers.cache import Cache, code_digest
from imbench.renderers.picture import Picture, Render

NO_PREDICTION = Render(None, "No prediction")


class Errors(NamedTuple):
    """These are TeX's first errors. One is empty for a formula that compiles."""

    reference: str
    prediction: str


class Renders(NamedTuple):
    reference: Render
    prediction: Render

    @property
    def pictures(self) -> tuple[Picture | None, Picture | None]:
        """Return the two pictures that may be compared. A blank page is none."""
        # TeX leaves out characters that it has no font for. What remains is another formula.
        lost_characters = "Unicode character" in self.reference.error
        return None if lost_characters else self.reference.visible, self.prediction.visible

    @property
    def same_pixels(self) -> bool:
        """Tell whether the prediction compiles cleanly to the reference's ink, all of it."""
        expected, got = self.pictures
        if expected is None or got is None or self.prediction.error:
            return False
        whole = self.reference.uncropped or expected.digest, self.prediction.uncropped or got.digest
        return whole[0] == whole[1]


def has_reference_picture(pair: Pair) -> bool:
    return RENDERS.of(pair).pictures[0] is not None


def sources_of(pair: Pair, work: Workspace) -> tuple[str, str]:
    """Return what TeX is given for the reference and the prediction. Either may be empty."""
    prediction = pair.prediction_formula
    return work.formula(pair.printed_formula).tex, prediction and work.formula(prediction).tex


def _renders_of(pair: Pair, work: Workspace) -> Renders:
    reference, prediction = sources_of(pair, work)
    return Renders(
        work.render(reference) if reference else Render(None),
        work.render(prediction) if prediction else NO_PREDICTION,
    )


def _gather_renders(pairs: Sequence[Pair], work: Workspace) -> Callable[[Pair], Renders]:
    work.start_rendering(source for pair in pairs for source in sources_of(pair, work) if source)
    return partial(_renders_of, work=work)


def _gather_errors(pairs: Sequence[Pair], work: Workspace) -> Callable[[Pair], Errors]:
    work.start_compiling(source for pair in pairs for source in sources_of(pair, work) if source)

    def errors_of(pair: Pair) -> Errors:
        reference, prediction = sources_of(pair, work)
        return Errors(
            reference and work.error(reference),
            work.error(prediction) if prediction else NO_PREDICTION.error,
        )

    return errors_of


RENDERS: Evidence[Renders] = Evidence(
    "renders",
    _gather_renders,
    seconds=0.0008,
    check=lambda tools: tools.renderer().identity(pictures=True),
    flags={
        "unrenderable": lambda pair: not has_reference_picture(pair),
        "recovered": lambda pair: (
            has_reference_picture(pair) and bool(RENDERS.of(pair).reference.error)
        ),
        "cropped": lambda pair: any(render.uncropped for render in RENDERS.of(pair)),
    },
    faults={
        "unrenderable": "Labels that TeX cannot draw, still counted",
        "recovered": "References with a TeX error, rendered as TeX recovers them",
        "cropped": "Rows with a formula past the page's edge, which only render_exact sees whole",
    },
    signature=lambda tools, _: tools.renderer().picture_signature(),
)
ERRORS: Evidence[Errors] = Evidence(
    "errors",
    _gather_errors,
    seconds=0.0002,
    check=lambda tools: tools.renderer().identity(pictures=False),
    columns={
        "reference_tex_error": lambda errors: errors.reference,
        "prediction_tex_error": lambda errors: errors.prediction,
    },
    error_labels={
        "reference_tex_error": "TeX, reference",
        "prediction_tex_error": "TeX, prediction",
    },
    signature=lambda tools, _: tools.renderer().tex_signature(),
)


def _gather_columns(pairs: Sequence[Pair], work: Workspace) -> Callable[[Pair], ColumnComparison]:
    @cache
    def compare_all() -> dict[int, ColumnComparison]:
        """The work is cached, since the next model is compared with the same references."""
        pictures = {id(pair): _renders_of(pair, work).pictures for pair in pairs}
        keys = (key for a, b in pictures.values() if a and b and a != b for key in keys_of(a, b))
        store, known = Cache(f"columns {code_digest()}"), work.compared
        known |= (stored := store.read(keys))
        found = {place: compare_columns(*both, known) for place, both in pictures.items()}
        store.write({key: value for key, value in known.items() if key not in stored})
        return found

    return lambda pair: compare_all()[id(pair)]


def _kept_columns(pair: Pair) -> tuple[int, int]:
    columns = COLUMNS.of(pair)
    return columns.length - columns.distance, columns.length


COLUMNS: Evidence[ColumnComparison] = Evidence(
    "columns",
    _gather_columns,
    seconds=0.0002,
    needs=(RENDERS.name,),
    columns={
        "image_distance": lambda columns: columns.distance,
        "image_length": lambda columns: columns.length,
    },
    signature=RENDERS.signature,
)
IMAGE_MATCH = verdict(
    "image_match",
    "The renders agree by the 2017 column rule",
    lambda pair: COLUMNS.of(pair).match,
    has_reference_picture,
    COLUMNS.name,
    version=3,
)
IMAGE_MATCH_NO_SPACE = verdict(
    "image_match_no_space",
    "The 2017 column rule, without blank columns",
    lambda pair: COLUMNS.of(pair).match_no_space,
    has_reference_picture,
    COLUMNS.name,
    version=3,
)
IMAGE_EDIT = Metric(
    "image_edit",
    "1 - column edits / the wider render, pooled",
    _kept_columns,
    evidence=COLUMNS.name,
    version=3,
)


RENDER_EXACT = verdict(
    "render_exact",
    "Compiles cleanly to the reference's very pixels",
    lambda pair: RENDERS.of(pair).same_pixels,
    has_reference_picture,
    RENDERS.name,
    version=3,
)
COMPILE_RATE = verdict(
    "compile_rate",
    "Compiles with no TeX error",
    lambda pair: not ERRORS.of(pair).prediction,
    evidence=ERRORS.name,
    version=3,
)
