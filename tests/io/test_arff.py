import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from nearwise.errors import InputError
from nearwise.io.read import read_dataset

HEADER = "% note\n@RELATION r\n@attribute 'a b' REAL\n@attribute c { u, 'v, w'}\n@attribute kind {x,y}\n@data\n"
DENSE = HEADER + "1.5, u, x % note\n?,'v, w',y\n"
SPARSE = "@relation r\n@attribute a real\n@attribute b {0,1}\n@attribute c {x,y}\n@data\n{0 2.5}\n{1 1, 2 y}\n{}\n"
quick = settings(
    max_examples=100, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)


@pytest.fixture
def read(tmp_path):
    def read(text, name="data.arff"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return read_dataset(tmp_path / name, encoding="utf-8")

    return read


def test_dense(read):
    data = read(DENSE)
    np.testing.assert_array_equal(data.X["a b"], [1.5, np.nan])
    assert (data.X["c"].tolist(), data.y.tolist()) == (["u", "v, w"], ["x", "y"])


def test_sparse_rows_omit_zeros_and_first_values(read):
    data = read(SPARSE)
    assert data.X.toarray().tolist() == [[2.5, 0], [0, 1], [0, 0]]
    assert data.y.tolist() == ["x", "y", "x"]
    assert read(HEADER + "{0 1}\n{1 'v, w', 2 y}\n").X.to_dict("list") == {"a b": [1, 0], "c": ["u", "v, w"]}


def test_keel(read):
    header = "@relation r\n@attribute k{1,2}\n@attribute a integer[0, 9]\n@inputs a\n@outputs k\n@data\n"
    data = read(header + "1, 4\n2, <null>\n", "data.dat")
    np.testing.assert_array_equal(data.X["a"], [4, np.nan])
    assert data.y.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("one,u,x", "'a b', 'one'"),
        ("1,z,x", "declared"),
        ("1,u", "2 values"),
        ("{3 1}", "index"),
        ("1,'u,x", "quotes"),
    ],
)
def test_bad_rows(read, row, message):
    with pytest.raises(InputError, match=f"line 7: .*{message}"):
        read(HEADER + row)


def quote(word):
    return "'" + word.replace("\\", "\\\\").replace("'", "\\'") + "'"


words = st.text("ab ,%{}'\"\\é", max_size=5).map(lambda text: f"<{text}>")
numbers = st.floats(allow_nan=False, allow_infinity=False)


@quick
@given(st.lists(st.tuples(numbers, words, words), min_size=1, max_size=5), st.booleans())
def test_any_table_is_read_back(read, rows, sparse):
    a, b, y = map(list, zip(*rows, strict=True))
    classes = ",".join(map(quote, y))
    text = f"@relation r\n@attribute a numeric\n@attribute b string\n@attribute y {{{classes}}}\n"
    form = "{{0 {}, 1 {}, 2 {}}}\n" if sparse else "{}, {},{} % note\n"
    data = read(text + "@data\n" + "".join(form.format(a, quote(b), quote(y)) for a, b, y in rows))
    assert (data.X.to_dict("list"), data.y.tolist()) == ({"a": a, "b": b}, y)


@quick
@given(
    st.sampled_from([DENSE, SPARSE]),
    st.integers(0, 130),
    st.integers(0, 9),
    st.text("@{}',\"%? \n\\09.ex", max_size=4),
)
def test_damage_gives_rows_or_a_message_of_our_own(read, text, start, length, patch):
    try:
        data = read(text[:start] + patch + text[start + length :])
    except InputError as error:
        assert isinstance(error.__cause__, InputError)
    else:
        assert data.X.shape == (len(data.y), data.schema.n_features)
