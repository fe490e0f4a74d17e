import pandas as pd

from nearwise import Preprocessor, read_dataset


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
