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
KOREA = "Korea, Republic of"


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
        ("fee", ["9,25", "12,00"], [9.25, 12]),
        ("fee", ["1250,5", "300"], [1250.5, 300]),
        ("fee", ["1 250,50", "9,50"], [1250.5, 9.5]),
        ("renewal fee", ["12500", "-2.5", "n/a"], [12500, -2.5, "n/a"]),
        ("registration renewal due", ["13/02/2031"], ["2031-02-13"]),
        ("renewal no", ["20010213"], ["20010213"]),
        ("anmeldetag", ["01.02.2003"], ["2003-02-01"]),
        ("brand", [" Cafe\u0301\xa0Noir"], ["Café Noir"]),
        ("nice classes", ["9,035", "Class 42"], [[9, 35], [42]]),
        ("class", ["09", "12.0"], [9, 12]),
        ("class", ["[9, 42]", "3", "none, so far"], [[9, 42], [3], "none, so far"]),
        ("anything", ['["a", 1.10, 2]'], [["a", "1.10", 2]]),
    ],
)
def test_columns_get_the_type_that_loses_nothing(column, header, cells, values):
    assert column(header, *cells) == values


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("anything", ["1.10", "1.1", "2"]),
        ("anything", ["1.0", "2.0"]),
        ("anything", ["9,42", "25"]),
        ("anything", ["9,50", "9,35,50"]),
        ("anything", ["1999,2004"]),
        ("anything", ["9|42", "09; 3"]),
        ("anything", ["9/25/42"]),
        ("anything", ["302 019 123"]),
        ("anything", ["1.234.567"]),
        ("anything", ["+4420", "-0"]),
        ("anything", ["12E+03", "0.00001"]),
        ("anything", ["1234567890123456789", "9" * 5000]),
        ("anything", ["\uff11\uff12"]),
        ("anything", ["$5", "€6"]),
        ("anything", ["[1] see the note", "[2]"]),
        ("version", ["1.2.2024", "1.100"]),
        ("Vienna", ["26.10", "26.1", "03.01.01"]),
        ("Vienna classes", ["26.04.02; 27.05.01", "01"]),
        ("Locarno class", ["09-01", "09"]),
        ("figurative class", ["26.10"]),
        ("Countries", ["Korea, Republic of", "France, Germany"]),
        ("Goods (Nice)", ["Clothing, namely, shirts"]),
        ("Class", ["Clothing, namely, shirts; hats", "9-12"]),
        ("tags", ["red; blue"]),
    ],
)
def test_a_cell_stays_as_shown_where_a_conversion_is_uncertain(column, header, cells):
    assert column(header, *cells) == cells


@pytest.mark.parametrize(
    ("kind", "cells", "values"),
    [
        ("list", ["Korea, Republic of; France", "Korea, Republic of"], [[KOREA, "France"], [KOREA]]),
        ("list", ["red, round", "9,42", "26.10 03"], [["red", "round"], [9, 42], ["26.10", "03"]]),
        ("point", ["1.10", "007", "n/a"], [1.1, 7, "n/a"]),
        ("comma", ["9,42"], [9.42]),
        ("text", ["9", "2001-2-3"], ["9", "2001-2-3"]),
    ],
)
def test_a_named_kind_converts_what_would_stay(column, kind, cells, values):
    assert column("anything", *cells, kind=kind) == values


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
    rows = read("\r\n\r".join(map(json.dumps, lines)), "table.jsonl")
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


@pytest.mark.parametrize(
    ("value", "number_format", "stored"),
    [
        (26.1, "0.00", "26.10"),
        (3.1, "00.00", "03.10"),
        (30101, r"00\.00\.00", "03.01.01"),
        (1.25, "0.000", "1.250"),
        (1.234, "General", 1.234),
        (0.1 + 0.2, "General", 0.3),
        (2.675, "0.00", 2.68),
        (2.5, "0.0##", 2.5),
        (-7, "000;[Red]-000", "-007"),
        (0, "0.0", "0.0"),
        (0.155, "0.0%", "15.5%"),
        (1234, "#,##0", 1234),
        (1250.5, r'_-* #,##0.00\ [$€-407]_-;\-* #,##0.00;"-"??;@', 1250.5),
        (12.5, '0.00" kg"', "12.50 kg"),
        (7, '"No; "0', "No; 7"),
        (7, '"TM"General', "TM7"),
        (5551234, "###-####", "555-1234"),
        (123456789012, "0.00E+00", 123456789012),
        (1.5, "# ?/?", 1.5),
        (1500, "0.0,", 1500),
        (12, "@", 12),
        (True, "General", "TRUE"),
        (datetime.datetime(2001, 2, 13, 9, 30), "dd/mm/yy", "2001-02-13"),
        (datetime.datetime(2001, 2, 13, 9, 30), "d/m/yy h:mm", "2001-02-13T09:30:00"),
        (datetime.datetime(2001, 2, 1), "mmm yyyy", "Feb 2001"),
        (datetime.datetime(2024, 10, 26), r"dd\.mm", "26.10"),
        (datetime.timedelta(hours=26), "[h]:mm:ss", "26:00:00"),
        ("Acme_x000D_\nLtd_x000d_", "General", "Acme\nLtd"),
        ("logo_x1200_wide", "General", "logo_x1200_wide"),
    ],
)
def test_a_cell_of_a_workbook_takes_its_format(workbook, value, number_format, stored):
    path = workbook(
        [["file", "it"], ["a.png", value]], lambda sheet: setattr(sheet["B2"], "number_format", number_format)
    )
    [(_, _, meta)] = contents(path)
    assert (meta["it"], type(meta["it"])) == (stored, type(stored))


def test_a_long_number_that_a_workbook_rounded_is_no_id(workbook):
    with pytest.raises(UsageError, match="lost digits"):
        read_table(workbook([["file", "id"], ["a.png", 1234567890123456789]]))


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
