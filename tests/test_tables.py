import datetime
import json
import zipfile

import openpyxl
import pytest

from logoseek.errors import UsageError
from logoseek.ingest import grid, read_table

CLEAN = (
    'file,id,Reg No,class,owner,filed\na.png,007,0012345,"9, 42",Acme,2001-02-13\nb.png,8,4456789,25,Bé,1999-12-01\n'
)
ROWS = [
    ("a.png", "007", {"reg_no": "0012345", "class": [9, 42], "owner": "Acme", "filed": "2001-02-13"}),
    ("b.png", "8", {"reg_no": "4456789", "class": [25], "owner": "Bé", "filed": "1999-12-01"}),
]


def contents(path, **options):
    return [(row.file, row.id, row.meta) for row in read_table(path, **options).rows]


@pytest.fixture
def read(tmp_path):
    def read(text, name="table.csv", **options):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return contents(tmp_path / name, **options)

    return read


@pytest.fixture
def column(read):
    def column(header, *cells, kind=None):
        text = f"file\t{header}\n" + "".join(f"{number}.png\t{cell}\n" for number, cell in enumerate(cells))
        return [next(iter(meta.values()), None) for *_, meta in read(text, columns=kind and {header: kind})]

    return column


@pytest.fixture
def workbook(tmp_path):
    def workbook(rows, change=lambda sheet: None):
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        change(book.active)
        book.save(tmp_path / "table.xlsx")
        return tmp_path / "table.xlsx"

    return workbook


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("file,id,Reg No", " File Name ,ID,REG. NO"),
        CLEAN.replace("file,", "Datei,"),
        CLEAN.replace("\n", ",,\n,,,,,\n\n"),
        "Logo\nMarks, as of March\n\n" + CLEAN,
        CLEAN.replace("b.png", CLEAN.splitlines()[0] + "\nb.png"),
        CLEAN.replace("2001-02-13", "13/02/2001").replace("1999-12-01", "01/12/1999"),
        CLEAN.replace("2001-02-13", "2/13/2001 12:00 AM").replace("1999-12-01", "12/1/1999"),
        CLEAN.replace("2001-02-13", "13 Feb 2001").replace("1999-12-01", '"December 1, 1999"'),
        CLEAN.replace("2001-02-13", "20010213").replace("1999-12-01", "01.12.1999"),
        CLEAN.replace("9, 42", "009 042"),
    ],
)
def test_a_table_as_spreadsheets_save_it_reads_like_a_clean_one(read, text):
    assert read(text) == ROWS


@pytest.mark.parametrize(
    ("header", "cells", "values"),
    [
        ("year", ["1999", "", "2004"], [1999, None, 2004]),
        ("anything", ["0123", "456"], ["0123", "456"]),
        ("serial number", ["123", "456"], ["123", "456"]),
        ("registration date", ["20010213", "pending"], ["2001-02-13", "pending"]),
        ("brand", ["76", "1664"], ["76", "1664"]),
        ("fee", ["1,234", "2.5"], [1234, 2.5]),
        ("fee", ["1.234", "2,5"], [1234, 2.5]),
        ("fee", ["$1,250.50", "n/a", "\uff11\uff12", "1.5E+03", "#N/A"], [1250.5, "n/a", 12, 1500, None]),
        ("fee", ["$5", "€6"], ["$5", "€6"]),
        ("brand", [" Cafe\u0301\xa0Noir"], ["Café Noir"]),
        ("brand colours", ["red; blue"], [["red", "blue"]]),
        ("anything", ["1234567890123456789"], ["1234567890123456789"]),
        ("vienna codes", ["26.04.02; 27.05.01", "01.01.01"], [["26.04.02", "27.05.01"], ["01.01.01"]]),
        ("tags", ["red, round", "blue"], [["red", "round"], ["blue"]]),
        ("nice classes", ["9,035", "Class 42"], [[9, 35], [42]]),
        ("class heading", ["Clothing; footwear"], ["Clothing; footwear"]),
        ("goods", ["Clothing; footwear"], ["Clothing; footwear"]),
        ("anything", ["9|42", "3"], [[9, 42], [3]]),
        ("anything", ['["a", "b"]'], [["a", "b"]]),
    ],
)
def test_columns_get_the_type_that_loses_nothing(column, header, cells, values):
    assert column(header, *cells) == values


@pytest.mark.parametrize(
    ("header", "cell", "kind", "value"),
    [
        ("filed", "01/02/2024", "dmy", "2024-02-01"),
        ("filed", "01/02/2024", "mdy", "2024-01-02"),
        ("filed", "13/02/24", "text", "13/02/24"),
        ("filed", "31/02/2024", "text", "31/02/2024"),
        ("filed", "45123", "text", "45123"),
        ("fee", "1.234", "point", 1.234),
        ("fee", "1.234", "comma", 1234),
        ("class", "9.42", "text", "9.42"),
    ],
)
def test_an_ambiguous_value_is_refused_with_a_fix_that_works(column, header, cell, kind, value):
    with pytest.raises(UsageError, match=f"line 2: '{cell}' .* --column {header}={kind}"):
        column(header, cell)
    assert column(header, cell, kind=kind) == [value]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no column names"),
        ("a,b\n1,2\n", "no column names"),
        ('file,owner\na.png,"Acme\nb.png,Bolt\n', "line 2: a quoted cell"),
        ("file,owner\na.png,Acme, Inc.\n", "line 2 has more cells"),
        ("file,owner,Owner\na.png,x,y\n", "two columns"),
        ("file,reg no\na.png,1.23457E+11\n", "lost digits"),
        ("file,filed\na.png,13/01/2020\nb.png,01/13/2020\n", "day or the month"),
        ('{"file": "a.png"}\n{"file": \n', "line 2 is not a JSON object"),
        (CLEAN.encode("cp1252"), "--encoding cp1252"),
    ],
)
def test_a_broken_table_names_its_cause(read, text, message):
    with pytest.raises(UsageError, match=f"table.csv: .*{message}"):
        read(text)


def test_the_encoding_and_the_columns_can_be_named(read):
    assert read(CLEAN.encode("utf-16"), encoding="utf-16") == ROWS
    assert read("Art,Reg No\na,07\n", columns={"art": "file", "Reg No": "id"}) == [("a", "07", {})]
    with pytest.raises(UsageError, match="no column 'nope'; the columns are file, id"):
        read(CLEAN, columns={"nope": "text"})


def test_json_lines_keep_their_types_and_a_meta_object_is_untouched(read):
    exact = {"Odd Key": "01/02/2024", "file": None}
    lines = [{"File": "a.png", "id": 7, "Size": "12", "class": [9]}, {"file": "b.png", "id": " b ", "meta": exact}]
    rows = read("\n\n".join(map(json.dumps, lines)), "table.jsonl")
    assert rows == [("a.png", "7", {"size": "12", "class": [9]}), ("b.png", " b ", exact)]


def test_a_workbook_reads_as_it_is_shown(workbook):
    def format_codes(sheet):
        sheet["B4"].number_format = "000"
        sheet["C4"].number_format = sheet["C5"].number_format = "0000000"
        sheet["A1048576"].number_format = "0"

    rows = [
        ["Our marks"],
        [],
        ["File", "ID", "Reg No", "Class", "Owner", "Filed"],
        ["a.png", 7, 12345, "9, 42", "Acme", datetime.date(2001, 2, 13)],
        ["b.png", 8, 4456789.0, 25, "Bé", datetime.datetime(1999, 12, 1)],
    ]
    assert contents(workbook(rows, format_codes)) == ROWS


def test_merged_cells_code_formats_and_further_sheets(workbook):
    def change(sheet):
        sheet.merge_cells("B2:B3")
        sheet["C2"].number_format = '"TM"00\\-000'
        sheet.parent.create_sheet("Notes").append(["Nothing here"])
        more = sheet.parent.create_sheet("More")
        more.append(["image", "fee"])
        more.append(["c.png", 1.234])

    rows = contents(workbook([["file", "owner", "ref"], ["a.png", "Acme", 1234], ["b.png"]], change))
    assert [meta for *_, meta in rows] == [{"owner": "Acme", "ref": "TM01-234"}, {"owner": "Acme"}, {"fee": 1.234}]


def test_a_formula_that_was_never_computed_is_not_read_as_empty(workbook):
    with pytest.raises(UsageError, match="B2 has a formula"):
        read_table(workbook([["file", "owner"], ["a.png", "=A2"]]))


def test_a_workbook_past_the_limit_is_refused_unread(tmp_path, monkeypatch):
    monkeypatch.setattr(grid, "MAX_WORKBOOK_BYTES", 1 << 20)
    with zipfile.ZipFile(tmp_path / "big.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", bytes(2 << 20))
    with pytest.raises(UsageError, match="more than 1 MB"):
        read_table(tmp_path / "big.xlsx")


def test_a_row_knows_the_fields_that_its_table_has_columns_for(tmp_path, workbook):
    def fields(path):
        return [row.fields for row in read_table(path).rows]

    (tmp_path / "t.csv").write_text("file,id,Owner,status\na.png,1,,live\nb.png\n")
    assert fields(tmp_path / "t.csv") == [{"owner", "status"}] * 2
    (tmp_path / "t.jsonl").write_text('{"file": "a.png", "Owner": null}\n{"file": "b.png", "meta": {"Odd": 1}}')
    assert fields(tmp_path / "t.jsonl") == [{"owner"}, {"Odd"}]

    def second_sheet(sheet):
        more = sheet.parent.create_sheet("More")
        more.append(["image", "fee"])
        more.append(["b.png"])

    assert fields(workbook([["file", "owner"], ["a.png"]], second_sheet)) == [{"owner"}, {"fee"}]
