import numpy as np
import pandas as pd
import pytest

from nearwise import Model, Preprocessor, read_dataset
from nearwise.data.values import UNSEEN, label_codes


def test_one_word_typed_in_several_ways_is_one_value_but_codes_stay_apart(tmp_path):
    columns = {
        "soil": ["clay", "clay", "Clay", "CLAY", "clay.", "ｃｌａｙ", "sand", None],
        "gene": ["AA", "Aa", "aa", "AA"] * 2,
        "label": ["hid", "hId", "oak", "oak", "Oak", "hid", "hId", "oak"],
    }
    pd.DataFrame(columns).to_csv(tmp_path / "plots.csv", index=False)
    data = read_dataset(tmp_path / "plots.csv")
    assert [sorted(set(column.dropna())) for _, column in data.X.items()] == [["clay", "sand"], ["AA", "Aa", "aa"]]
    assert sorted(set(data.y)) == ["hId", "hid", "oak"]
    assert "'Oak' read as 'oak'" in data.summary
    asked = Preprocessor().fit(data.X).transform(pd.DataFrame({"soil": ["Sand"], "gene": ["aA"]}))
    assert asked.tolist() == [[0, 0, 1, 0, 0, 0]]


@pytest.mark.parametrize(
    ("trained", "later"),
    [
        ([">50K", "<=50K"], [">50K.", "<=50k"]),
        ([1, -1], ["+1", "-1.000e+00"]),
        (["01100", "01107"], [1100, 1107.0]),
        ([True, False], ["TRUE", "false"]),
        (["1", "0"], [True, False]),
        (["a b", "é"], ["a  b ", "e\u0301"]),
    ],
)
def test_a_later_label_finds_its_class(trained, later):
    assert Model("knn").fit([[0], [1], [8], [9]], np.repeat(trained, 2)).correct(trained, later).all()


def test_a_label_that_could_be_two_classes_is_neither():
    assert label_codes(np.array(["01", "1", "AA", "Aa"]), ["01", 1.0, "001", "aa"]).tolist() == [0, 1, UNSEEN, UNSEEN]


def test_labels_in_python_are_respelled_as_in_files():
    assert Model("knn").fit([[0], [1], [2], [9]], ["oak", "oak", "Oak ", "elm"]).classes_.tolist() == ["elm", "oak"]
