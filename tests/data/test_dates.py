import pandas as pd
import pytest

import nearwise as nw
from nearwise.data.dates import to_dates
from nearwise.data.kinds import kind_of

STAMPS = pd.Series(pd.to_datetime(["2024-01-31 17:05", "1999-12-02 00:00", None]))
DAYS = ["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%m/%d/%y", "%d-%b-%y", "%B %d, %Y", "%a, %d %b %Y"]


@pytest.mark.parametrize("day", DAYS)
@pytest.mark.parametrize("time", ["", " %H:%M", " %I:%M:%S %p"])
def test_the_usual_spellings(day, time):
    texts = STAMPS.dt.strftime(day + time)
    assert kind_of(texts) == "date"
    assert pd.Series(to_dates(texts, "seen", "row")[0]).equals(
        (STAMPS if time else STAMPS.dt.floor("D")).dt.as_unit("us")
    )


def test_time_zones_become_utc():
    found = to_dates(pd.Series(["2024-01-01T12:00:00+02:00", "2024-01-01T10:00:00Z"]), "at", "row")[0]
    assert found[0] == found[1]


@pytest.mark.parametrize("texts", [["1.2.10", "1.3.11"], ["12-34-56", "98-76-54"], ["May", "June"], ["3-1", "2-2"]])
def test_codes_are_no_dates(texts):
    assert kind_of(pd.Series(texts)) != "date"


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["01/02/2024", "03/04/2024"], "cannot be told apart"),
        (["13/02/2024", "02/13/2024"], "Write one way"),
        (["2024-01-01", "2024-01-02", "2024-02-30"], "row 2, column 'seen': '2024-02-30'"),
    ],
)
def test_doubt_is_an_error(texts, message):
    with pytest.raises(nw.InputError, match=message):
        nw.Preprocessor().fit(pd.DataFrame({"seen": texts}))


def test_later_rows_in_doubt_follow_the_training_rows():
    fitted = nw.Preprocessor().fit(pd.DataFrame({"seen": ["13/01/2024", "20/06/2024"]}))
    first, second = (fitted.transform(pd.DataFrame({"seen": [day]})) for day in ("01/02/2024", "2024-02-01"))
    assert first == second
