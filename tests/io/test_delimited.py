import gzip

import numpy as np
import pandas as pd
import pytest

from nearwise.errors import InputError
from nearwise.io.read import read_dataset

CLEAN = "size,mass,colour,kind\n1.5,1200.25,red,café\n-2.5,30,blue,tea\n3,4,red,café\n4,5,blue,tea\n"


@pytest.fixture
def read(tmp_path):
    def read(content, name="data.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_dataset(path, **options)

    return read


def test_clean_file(read):
    data = read(CLEAN)
    assert data.X.to_dict("list") == {
        "size": [1.5, -2.5, 3, 4],
        "mass": [1200.25, 30, 4, 5],
        "colour": ["red", "blue", "red", "blue"],
    }
    assert data.X["colour"].dtype == "category"
    assert data.y.tolist() == ["café", "tea", "café", "tea"]
    assert data.summary.startswith("data: 4 rows, 3 features (1 nominal), 2 classes in 'kind'; comma-separated utf-8")
    data.X.iloc[0, 0] = 0.0  # the caller owns it


SAVED_AS = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "thousands points": CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
    "thousands commas": CLEAN.replace("1200.25", '"1,200.25"'),
    "spaces": CLEAN.replace(",", "  "),
    "padding": CLEAN.replace(",", " , "),
    "title": "Report,,,\n,,,\n# by: me\n" + CLEAN,
    "title and old Mac line ends": ("Report\n\n" + CLEAN).replace("\n", "\r"),
    "title with a quote": 'A 12" record\n\n' + CLEAN,
    "blank rows": CLEAN.replace("\n", "\r\n\r\n") + ",,,\n  \n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "Excel's Unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "Windows code page": CLEAN.encode("cp1252"),
    "decomposed accents": CLEAN.replace("é", "e\u0301", 1),
    "minus sign": CLEAN.replace("-", "−"),
}


@pytest.mark.parametrize("content", SAVED_AS.values(), ids=SAVED_AS)
def test_files_as_people_save_them(read, content):
    data, clean = read(content), read(CLEAN)
    pd.testing.assert_frame_equal(data.X, clean.X)
    assert data.y.tolist() == clean.y.tolist()


def test_gzip(read):
    data = read(gzip.compress(CLEAN.encode()), "v1.2.CSV.gz")
    assert (data.name, data.X.shape) == ("v1.2", (4, 3))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("a,b,class\n", "no rows"),
        (CLEAN.replace("30", "about 30"), "line 3, column 'mass': 'about 30'"),
        (CLEAN.replace("\n-2.5", "\n\ninf"), "line 4, column 'size': 'inf'"),
        ("a,class\n$5,x\n$6,y\n7€,x\n", "line 4, column 'a': '7€' is in '€', but the column is in '.'"),
        ("a;class\n1,234;x\n2,345;y\n", "decimals or thousands"),
        (CLEAN + "1,2,dark, red,tea\n", "line 6 has 5 cells"),
        (CLEAN + "1,2\n", "line 6 has 2 cells"),
        ("a,class\n" + "1,x\n" * 20_000 + "1,2,x\n", "line 20002 has 3 cells"),
        ("a,b,kind\ncm,kg,\n1,2,x\n3,4,y\n5,6,x\n", "line 2 has no value in 'kind'.*units"),
        ("a,b,kind\n1,2,x\n3,4,y\n5,6,x\n9,12,\n", "line 5 has no value in 'kind'.*totals"),
        (CLEAN + "Total,2,,\n", "totals"),
        ("kind,b,a\nx,u,0.5\ny,u,1.5\nx,v,2.5\n", "'a', does not look like a label.*candidates are 'kind', 'b'"),
        ("class,label,a\nx,y,1\ny,x,2\n", "'class', 'label'"),
        (b"a,class\n" + b"1,x\n" * 60_000 + b"1,\xe9\n", "--encoding"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals_name_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_what_follows_the_head_counts(read):
    data = read("a,class\n" + "7,x\n" * 30_000 + "NA,NA\n0.4,é\n")
    np.testing.assert_array_equal(data.X["a"][-3:], [7, np.nan, 0.4])
    assert data.y[-2:].tolist() == ["NA", "é"]


def test_labels_stay_as_written(read):
    assert read("a,class\n1,NA\n2,None\n3,01\n4,1\n").y.tolist() == ["NA", "None", "01", "1"]
    assert read("a,class\n1,10\n2,-2\n").y.tolist() == [10, -2]


def test_gaps(read):
    X = read("a,b,class\n1,NA,x\nNA,,y\n?,u,x\n,v,y\n").X
    assert X["a"].isna().tolist() == [False, True, True, True]
    assert X["b"].isna().tolist() == [False, True, False, False]


def test_no_header_keeps_the_first_row(read):
    assert read("1,2,3,x\n4,5,6,y\n").X.tolist() == [[1, 2, 3], [4, 5, 6]]
    assert read("x,1,2\ny,3,4\n", label=1).y.tolist() == ["x", "y"]
    assert read("0,1,0\n1,0,1\n0,0,0\n").y.tolist() == [0, 1, 0]
    assert len(read("u,v,x\nu,w,y\nt,v,x\n").y) == 3
    assert read("1.5;2\n3;4\n", labelled=False).X.shape == (2, 2)


@pytest.mark.parametrize("names", [[*range(12), 0], [*range(12), "kind"], [*range(400, 424, 2), "kind"]])
def test_numbers_as_column_names(read, names):
    rows = np.column_stack([np.random.default_rng(0).random((6, 12)), np.arange(6) % 2])
    assert read(pd.DataFrame(rows, columns=names).to_csv(index=False)).X.shape == (6, 12)


@pytest.mark.parametrize(
    ("header", "form"),
    [(",", "{}"), ("", "r{}"), ("Unnamed: 0,", "{}"), ("PatientID,", "0{}"), ("gene,", "g{}"), ("n,", "{}")],
)
def test_row_names_are_not_features(read, header, form):
    data = read(f"{header}a,class\n" + "".join(f"{form.format(i)},{i / 4},{i % 2}\n" for i in range(12)))
    assert list(data.X) == ["a"]
    assert data.ids.tolist() == [form.format(i) for i in range(12)]
    assert "set aside as ids" in data.summary


def test_column_options(read):
    data = read("Target,code,site,note,a\nx,01,p,1,2\ny,1,q,1,3\n", nominal=["code"], groups="SITE", ignore="note")
    assert data.X.to_dict("list") == {"code": ["01", "1"], "a": [2, 3]}
    assert (data.y.tolist(), data.groups.tolist()) == (["x", "y"], ["p", "q"])
    with pytest.raises(InputError, match="no column 'z'"):
        read(CLEAN, label="z")


def test_labels_that_turn_to_digits_late_in_a_large_file_stay_as_written(tmp_path):
    (tmp_path / "late.csv").write_text("x,label\n" + "0.5,a\n1.5,b\n" * 10_000 + "2.5,01\n" * 1_500_000)
    assert sorted(set(read_dataset(tmp_path / "late.csv").y)) == ["01", "a", "b"]


LONG = ["size,shape,kind", *(f"{i / 8},{['rod', 'pipe'][i % 3 > 0]},{['ash', 'oak'][i % 2]}" for i in range(9000))]


@pytest.mark.parametrize("line", [5, 8000])
@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ({0: "1.5,rod"}, "has 2 cells"),
        ({0: "1.5,rod,ash,7"}, "has 4 cells"),
        ({0: '1.5,"big,ash'}, "opens a quote"),
        ({0: '1.5,"big,ash', 1: '2.5,5",oak'}, "opens a quote"),
        ({0: '1.5,"big,ash', 90: '2.5,5",oak'}, "opens a quote"),
        ({-2: '1.5,"two\nlines",ash', 0: "1.5"}, "has 1 cell"),
    ],
)
def test_damage_is_named_wherever_it_stands(read, line, damage, message):
    lines = [damage.get(number - line, text) for number, text in enumerate(LONG, 1)]
    with pytest.raises(InputError, match=f"line {line + (-2 in damage)} {message}"):
        read("\n".join(lines) + "\n")


def test_a_file_that_is_cut_off_in_its_last_label(read):
    with pytest.raises(InputError, match="line 9001 ends in 'oa'"):
        read("\n".join(LONG)[:-1])


def test_text_may_span_lines(read):
    data = read("text,kind\n" + '"Dear sir, hello\nand thanks",a\nplain,b\n' * 3)
    assert data.X["text"][0] == "Dear sir, hello\nand thanks"


@pytest.mark.parametrize(
    ("encoding", "word"), [("utf-8", "猫"), ("utf-8", "≥10"), ("cp1250", "Gdańsk i Łódź"), ("cp1253", "Αθήνα")]
)
def test_encodings(read, encoding, word):
    data = read(("x,kind\n" + f"1.5,{word}\n2.5,other\n" * 30).encode(encoding))
    assert data.y[0] == word
    assert (word.split()[0] in data.summary) == (encoding != "utf-8")
