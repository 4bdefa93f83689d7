import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qpgd_np.pinn import delimited
from qpgd_np.pinn.table import read_table

POINTS, VALUES = [[0.5, -2.0], [-0.25, 3.0]], [1.5, 1234.5]
examples = settings(derandomize=True, deadline=None, database=None, max_examples=300)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("tables") / "probes.csv"


@pytest.fixture(scope="module")
def read(path):
    def read(content, coordinates=("x", "y"), **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, coordinates, **options)

    return read


SAME_TABLE = {
    "commas": "x,y,value\n0.5,-2,1.5\n-0.25,3,1234.5\n",
    "decimal commas": "x;y;value\r\n0,5;-2;1,5\r\n-0,25;3;1234,5\r\n",
    "semicolons and points": "x;y;value\n0.5;-2;1.5\n-0.25;3;1234.5",
    "quoted decimal commas": '"x","y","value"\n"0,5",-2,"1,5"\n"-0,25",3,"1234,5"\n',
    "tabs, old Mac line ends": "x\ty\tvalue\r0,5\t-2\t1,5\r-0,25\t3\t1234,5\r",
    "aligned by tabs": "x\t\ty\tvalue\n0.5\t-2\t\t1.5\n-0.25\t3\t1234.5\n",
    "spaces and units": "  x (m)  y [m] Value / V\n 0.5 -2   1.5\n-0.25 3 1234.5  # checked\n",
    "titles with spaces": "probe name   x   y   value\nA 0.5 -2 1.5\nB -0.25 3 1234.5\n",
    "savetxt": "# x y value\n5e-01 -2e+00 1.5e+00\n-2.5e-01 3e+00 1.2345e+03\n",
    "savetxt, header with commas": "# x,y,value\n0.5 -2 1.5\n-0.25 3 1234.5\n",
    "savetxt, rows with commas": "# x y value\n0.5, -2, 1.5\n-0.25, 3, 1234.5\n",
    "title that names the columns": "The value at x and y\nSamples 2\n\n% x y value\n0.5 -2 1.5\n-0.25 3 1234.5\n",
    "comment that names the columns": "x,y,value\n# y x value\n0.5,-2,1.5\n#9,9,9\n-0.25,3,1234.5\n",
    "padding, case and order": " VALUE , Y (mm) ,x/m\n1.5 , -2 , 0.5\n1234.5 , 3 , -0.25\n",
    "row of units": "x,y,value\nm,m,1/s\n0.5,-2,1.5\n-0.25,3,1234.5\n",
    "empty rows and columns": "sep=;\n;;;;\n;x;y;value;\n;0,5;-2;1,5;\n;;;;\n\n;-0,25;3;1234,5;\n",
    "text columns": '#,x,y,value,note\n1,0.5,-2,1.5,"a, ""b""\nc"\n2,-0.25,3,1234.5\n',
    "dates": "day;x;y;value\n25.09.2024;0,5;-2;1,5\n26.09.2024;-0,25;3;1234,5\n",
    "thousands": "x;y;value\n0,5;-2;1,5\n-0,25;3;1.234,5\n",
    "typography": "x;y;value\n０,５;−2;+1,5\n−0,25;3;1\xa0234,5\n",
    "Fortran": "x y value\n0.5D+00 -2. 1.5\n-.25 3 1.2345d+03\n",
    "unfilled sigma": "x,y,value,sigma\n0.5,-2,1.5,\n-0.25,3,1234.5,\n",
    "code fence": "```csv\nx,y,value\n0.5,-2,1.5\n-0.25,3,1234.5\n```\n",
}


@pytest.mark.parametrize("form", SAME_TABLE)
def test_each_way_of_saving_gives_the_same_table(read, form):
    table = read(SAME_TABLE[form])
    assert (table.points.tolist(), table.values.tolist(), table.sigma, table.dropped) == (POINTS, VALUES, None, 0)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_excel_encodings(read, encoding):
    text = "Längd (µm)\ty\tvalue (°C)\r\n0.5\t-2\t1.5\r\n-0.25\t3\t1234.5\r\n"
    assert read(text.encode(encoding), columns={"x": "Längd"}).points.tolist() == POINTS


@pytest.mark.parametrize(("title", "encoding"), [("測定データ、", "cp932"), ("Опыт", "cp1251"), ("šťastný", "cp1250")])
def test_a_title_in_another_code_page_does_no_harm(read, title, encoding):
    assert read(f"{title}\n{SAME_TABLE['commas']}".encode(encoding)).values.tolist() == VALUES


def test_a_logger_file_with_renamed_and_constant_columns(read, path):
    text = "Rod test:\nDate: 1-2-2020\nTime: 10:15:00\nTime  ,Heater on ,Temp P  ,Temp Q  \n2,1,20.5,19\n3,0,20.75,19\n"
    table = read(text, ["x", "t"], columns={"t": "Time", "x": 60, "value": "Temp P", "sigma": 0.1})
    assert table.points.tolist() == [[60, 2], [60, 3]]
    assert (table.values.tolist(), table.sigma.tolist()) == ([20.5, 20.75], [0.1, 0.1])
    assert table.where(1) == f"{path}, row 6"


@pytest.mark.parametrize("header", ["T,t", "T (K),t (s)"])
def test_the_exact_case_wins(read, header):
    table = read(f"{header}\n300,1\n", ["t"], reading=["value", "T"])
    assert (table.points.tolist(), table.values.tolist()) == ([[1]], [300])


def test_rows_without_a_reading_are_counted(read):
    table = read("value,x,σ\n1,1,.1\n,2,\n\nNaN,3,.1\n#N/A,4,.1\n5,5,.2\n", ["x"])
    assert (table.values.tolist(), table.sigma.tolist(), table.dropped) == ([1, 5], [0.1, 0.2], 3)
    assert table.where(1).endswith("row 7")


def test_nan_can_be_refused_while_empty_cells_are_dropped(read):
    assert read("x,y,value\n1,2,\n1,2,3\n", allow_nan=False).dropped == 1
    with pytest.raises(ValueError, match="row 2: value is NaN"):
        read("x,y,value\n1,2,nan\n1,2,3\n", allow_nan=False)


def test_a_later_number_settles_the_decimal_mark(read):
    assert read("x\ty\tvalue\n1\t2\t1,234\n1\t2\t0,5\n").values.tolist() == [1.234, 0.5]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (b"PK\x03\x04\x00\x00\x08" + bytes(range(256)), "not text"),
        ("x,y,value\n", "no rows"),
        ("1,2,3\n4,5,6\n", "no header"),
        ("Run 1\nx,z,value\n1,2,3\n", "row 2: no column is named 'y'. The columns are 'x', 'z', 'value'"),
        ("x,y,value,x\n1,2,3,4\n", "more than one column could be 'x'"),
        ("x,y,value\n1,2,\n", "no row with a reading"),
        ("x,y,value,sigma\n1,2,3,0\n", "row 2: sigma is 0"),
        ("x,y,value,sigma\n1,2,3,1\n1,2,3,\n", "row 3: sigma is missing"),
        ("x,y,value\n1,2,1e999\n", "row 2: value is inf"),
        ("x,y,value\n\n1,,3\n", "row 3: y is missing"),
        ("x,y,value\n1,2,3\n1,2,high\n", "row 3, column 'value': 'high' is not a number"),
        ("x,y,value\n1,2,1_0\n", "not a number"),
        ("x,y,value\n1,2,10²\n", "not a number"),
        ("x,y,value\n0,5,2,3\n", "row 2: the header has 3 cells and this row has 4"),
        ("x y value\n1 2 3\n1 3\n", "row 3: the header has 3 cells and this row has 2"),
        ("x,y,value,other\n1,2,3,4\n1,3,4\n", "row 3: the header has 4 cells"),
        ("x\ty\tvalue\n1\t2\t1,234\n", "row 2: '1,234' is ambiguous"),
        ("x;y;value\n1;2;1.234\n", "row 2: '1.234' is ambiguous"),
        ("x;y;value\n0,5;2;1.234\n", "'1.234' is ambiguous"),
        ('x,y,value,note\n1,2,3,"\n4,5,6,"\n', "row 2.*quotation marks"),
        ('x,y,value,note\n1,2,3,"a\n4,5,6,b\n', "row 2.*quotation marks"),
        ("name,x,y,value\nA,1,2,3\nB,1,2,3\nTotal,2,4,6\n", "row 4.*summary"),
        ("# x y value\ny,x,reading\n1,2,3\n", "row 2.*not a number"),
        ("a,b,c,d,x,y,value\np,q,r,s,1,2,3\na,b,c,d,x,y,value\np,q,r,s,4,5,6\n", "row 3.*not a number"),
    ],
)
def test_a_faulty_file_gets_one_line_that_names_it(read, content, message):
    with pytest.raises(ValueError, match=message) as error:
        read(content)
    assert "probes.csv" in str(error.value) and "\n" not in str(error.value)


def test_paths_that_are_no_file(tmp_path):
    for source, message in [(tmp_path / "none.csv", "No such file"), (tmp_path, "folder"), ("x,value\n1,2", "path")]:
        with pytest.raises(ValueError, match=message):
            read_table(source, ["x"])


def test_size_limits(read, tmp_path, monkeypatch):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(delimited.MAX_BYTES + 1)
    with pytest.raises(ValueError, match="limit of 500 MB and 10,000,000 rows"):
        read_table(tmp_path / "huge.csv", ["x"])
    monkeypatch.setattr(delimited, "MAX_ROWS", 5)
    assert len(read("x,y,value\n" + "1,2,3\n" * 5).values) == 5
    with pytest.raises(ValueError, match="limit"):
        read("x,y,value\n" + "1,2,3\n" * 6)


def test_columns_in_memory():
    masked = np.ma.array([1, 2, 3], mask=[0, 1, 0])
    for values in ([1, None, 3], np.array([[1], [np.nan], [3]]), ["1", "", "3"], masked):
        table = read_table({"X": np.arange(3)[:, None], "u": values, "note": "text"}, ["x"], ["value", "u"])
        assert (table.points.tolist(), table.values.tolist(), table.dropped) == ([[0], [2]], [1, 3], 1)
        assert table.where(1) == "the table, row 3"


def test_a_data_frame():
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame({"x": [1, 2, 3], "value": pd.array([4, None, 6], dtype="Int64")}, index=[7, 8, 9])
    assert read_table(frame, ["x"]).values.tolist() == [4, 6]
    with pytest.raises(ValueError, match="more than one"):
        read_table(pd.concat([frame, frame], axis=1), ["x"])


@pytest.mark.parametrize(
    ("source", "columns", "message"),
    [
        ({"x": [1, 2], "value": [1]}, None, "differ in length"),
        ({"x": [[1, 2]], "value": [1]}, None, r"shape is \(1, 2\)"),
        ({"x": [1j], "value": [1]}, None, "complex"),
        ({"x": np.array(["2020"], "datetime64[s]"), "value": [1]}, None, "datetime"),
        ({"x": [], "value": []}, None, "no row"),
        (np.ones((3, 2)), None, "path or a mapping"),
        ({"x": [1], "value": [1]}, {"sigam": "s"}, "unknown key 'sigam'"),
        ({"x": [1], "value": [1]}, {"sigma": "s"}, "no column is named 's'"),
        ({"x": [1], "value": [1]}, {"sigma": -1}, "positive"),
        ({"x": [1], "value": [1]}, {"x": [1]}, "name or a number"),
    ],
)
def test_faulty_columns_in_memory(source, columns, message):
    with pytest.raises((ValueError, TypeError), match=message):
        read_table(source, ["x"], columns=columns)


numbers = st.floats(allow_nan=False, allow_infinity=False)
styles = st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", ","), ("\t", "."), (" ", "."), (" ", ",")])


def written(rows, style):
    delimiter, mark = style
    lines = [["x", "y", "value"], *([f"{number:.17e}".replace(".", mark) for number in row] for row in rows)]
    return [delimiter.join(line).encode() + b"\n" for line in lines]


@examples
@given(st.lists(st.tuples(numbers, numbers, numbers), min_size=1, max_size=5), styles, st.booleans())
def test_every_number_comes_back_exactly(read, rows, style, gap):
    lines = written(rows, style) + gap * [style[0].join(["1", "2", "NA"]).encode()]
    table = read(b"".join(lines))
    assert np.array_equal(np.column_stack([table.points, table.values]), rows)
    assert table.dropped == gap


junk = st.binary(max_size=6) | st.text(',;\t "#.-e0x\n\r', max_size=4).map(str.encode)


@settings(examples, max_examples=1000)
@given(styles, st.integers(0, 4), st.integers(0, 75), st.integers(0, 30), junk)
def test_damage_to_one_line_gives_an_error_or_leaves_the_others_right(read, style, line, at, cut, junk):
    """A changed digit is a valid file, so the damaged row itself can be anything finite."""
    rows = np.arange(1, 13).reshape(4, 3) / 7
    lines = written(rows, style)
    body = lines[line][:-1]
    at %= len(body) + 1
    lines[line] = body[:at] + junk + body[at + cut :] + b"\n"
    try:
        table = read(b"".join(lines))
    except ValueError as error:
        assert "probes.csv" in str(error) and len(str(error).splitlines()) == 1
        return
    found = np.column_stack([table.points, table.values])
    assert np.isfinite(found).all()
    intact = [row for i, row in enumerate(rows.tolist(), 1) if i != line]
    assert [row for row in found.tolist() if row in intact] == intact
