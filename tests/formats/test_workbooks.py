import datetime
import zipfile

import openpyxl
import pytest

from imbench.errors import InputError
from imbench.formats.reading import read_rows


@pytest.fixture
def save(tmp_path):
    def write(*rows):
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(tmp_path / "t.xlsx")
        return tmp_path / "t.xlsx"

    return write


def test_cells_are_read_as_they_were_typed(save):
    formulas = ["=a+B", 'f(x,y) = "q"\n+ 1', 0, 2.5, None, "NA", "a_x000D_b"]
    path = save(["My results"], [], ["ID", "LaTeX"], *enumerate(formulas), [])
    assert [(row.line, row.name(), row.reference()) for row in read_rows(path)] == [
        (4, "0", "=a+B"),
        (5, "1", formulas[1]),
        (6, "2", "0"),
        (7, "3", "2.5"),
        (8, "4", ""),
        (9, "5", "NA"),
        (10, "6", "a\rb"),
    ]


@pytest.mark.parametrize(
    ("typed", "result", "text"),
    [("=1+2", 3, "=1+2"), ("=a+B", "#NAME?", "=a+B"), ("=A+B", 0, "=A+B"), ("=Gold!B2", "x", "x")],
)
def test_only_a_real_calculation_gives_its_result(save, tmp_path, typed, result, text):
    kind = {str: "str", int: "n"}[type(result)]
    with (
        zipfile.ZipFile(save(["id", "gt"], ["a", typed])) as saved,
        zipfile.ZipFile(tmp_path / "calculated.xlsx", "w") as calculated,
    ):
        for name in saved.namelist():
            xml = saved.read(name).decode().replace('<c r="B2">', f'<c r="B2" t="{kind}">')
            for empty in "<v />", "<v/>", "<v></v>":
                xml = xml.replace(empty, f"<v>{result}</v>")
            calculated.writestr(name, xml)
    assert [row.reference() for row in read_rows(tmp_path / "calculated.xlsx")] == [text]


def test_the_table_may_be_on_a_later_sheet(save):
    book = openpyxl.load_workbook(path := save(["Key", "Solution"], ["a", "x"]))
    book.create_sheet("Notes", 0).append(["Exported today"])
    book.save(path)
    [row] = read_rows(path, (("id", "Key"), ("reference", "Solution")))
    assert (row.name(), row.reference()) == ("a", "x")


def test_a_fraction_that_became_a_date_is_refused(save):
    with pytest.raises(InputError, match=r"t\.xlsx, row 2: .*it is lost"):
        list(read_rows(save(["id", "gt"], ["a", datetime.datetime(2024, 1, 2)])))


def test_the_size_limit_counts_what_a_workbook_unpacks_to(save, monkeypatch):
    monkeypatch.setattr("imbench.formats.reading.MAX_WORKBOOK_BYTES", 1 << 20)
    with pytest.raises(InputError, match="larger than the limit of 1 MiB"):
        read_rows(save(*([f"{n}" + "x" * 30_000] for n in range(40))))
