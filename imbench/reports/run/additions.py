"""What a user adds to a run's report is kept in the run's folder, so every later report has it."""

from collections.abc import Sequence
from pathlib import Path

from imbench.benchmark.evaluating.pictures import inputs_again
from imbench.benchmark.store.run_folder import FORMAT, read_json, write_json
from imbench.benchmark.store.stored_run import StoredRun
from imbench.errors import InputError
from imbench.formats.json_records import Record
from imbench.protocols.published import PublishedRow, load_published
from imbench.reports.cards.rows import read_rows
from imbench.storage import real_path

ADDITIONS = "report-additions.json"


class Additions(Record, frozen=True):
    """Images and figures are copied, so the report does not need the files that they came from."""

    format: int
    data: str
    """This is the digest of the data that `inputs` are from."""
    inputs: dict[str, bytes | None]
    """This has the input image of each added row, by its id."""
    published: dict[str, list[PublishedRow]]
    """This has the user's own figures, by the file that they were read from."""

    @property
    def published_rows(self) -> list[PublishedRow]:
        """List each row once, even if its file was moved and given again."""
        return list({repr(row): row for rows in self.published.values() for row in rows}.values())


def add_to_report(run: StoredRun, files: Sequence[Path], ids: Sequence[str]) -> Additions:
    """Keep these files' figures and these rows, and return them with all earlier additions."""
    path, data = run.folder / ADDITIONS, run.summary.dataset.digest
    earlier = read_json(path, Additions) if path.exists() else Additions(FORMAT, data, {}, {})
    inputs = earlier.inputs if earlier.data == data else {}
    published = {
        str(real_path(file)): [row for row in load_published([file]) if not row.shipped]
        for file in files
    }
    new = _inputs(run, [name for name in ids if name not in inputs])
    additions = Additions(FORMAT, data, inputs | new, earlier.published | published)
    if files or new:
        write_json(path, additions)
    return additions


def _inputs(run: StoredRun, ids: Sequence[str]) -> dict[str, bytes | None]:
    """Read these rows' images from the run, or from its data where the run left them out."""
    if not ids:
        return {}
    place_of = {name: i for i, name in enumerate(run.columns()["id"])}
    if unknown := [name for name in ids if name not in place_of]:
        raise InputError(f"The run in {run.folder} has no row {unknown[0]!r}.")
    places = [place_of[name] for name in ids]
    pictures = read_rows(run, places).pictures
    images = {place: pictures.cell("input", i) for i, place in enumerate(places)}
    images |= inputs_again(run, [place for place, image in images.items() if not image])
    return {name: images[place_of[name]] for name in ids}
