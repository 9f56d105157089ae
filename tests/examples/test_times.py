import random
from datetime import UTC, datetime, time, timedelta, timezone

import pytest

from bn_batch.common.errors import InputError
from bn_batch.common.tables.reading import as_arrow
from stream_acq import Problem, Variable, infer_problem
from stream_acq.examples.tables import to_examples

rng = random.Random(0)
MOMENTS = [datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=rng.uniform(0, 3e9)) for _ in range(200)]
SPELLINGS = [
    *("%Y%m%dT%H%M%SZ", "%Y-%m-%d %H:%M:%S %z UTC"),
    *("%Y-%m-%d", "%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M:%S.%f", "%Y-%m-%dT%H:%M:%S%z", "%Y-%m-%d %H:%M"),
    *("%Y-%m-%d %H:%M:%S %z", "%Y-%m-%d %H:%M:%S,%f", "%Y-%m-%d %H:%M:%S UTC", "%Y/%m/%d", "%Y.%m.%d %H:%M"),
    *("%d/%m/%Y", "%m/%d/%Y", "%m/%d/%y %I:%M %p", "%d-%m-%Y %H:%M:%S", "%d.%m.%Y", "%d.%m.%y %H:%M"),
    *(
        "%d %b %Y",
        "%d-%b-%y",
        "%B %d, %Y",
        "%b %d %Y %I:%M:%S%p",
        "%a, %d %b %Y %H:%M:%S %z",
        "%A, %B %d, %Y",
    ),
]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_spelling_reads_as_python_reads_it(spelling):
    zones = [timezone(timedelta(minutes=minutes)) for minutes in (330, 0, -480, -30)]
    texts = [moment.astimezone(zones[k % 4]).strftime(spelling) for k, moment in enumerate(MOMENTS)]
    parsed = (datetime.strptime(text, spelling) for text in texts)
    expected = [
        (moment.astimezone(UTC) if moment.tzinfo else moment).replace(tzinfo=None) for moment in parsed
    ]
    assert as_arrow({"at": [*texts, "", "NA"]})["at"].to_pylist() == [*expected, None, None]


def test_spellings_may_differ_within_a_column():
    texts = [
        "2024-03-01T12:00:00Z",
        "2024-03-01 13:00+01",
        "1 Mar 2024 7:00 am EST",
        "2024-03-01T12:00:00.000000001",
    ]
    assert as_arrow({"at": texts})["at"].to_pylist() == [datetime(2024, 3, 1, 12)] * 4


def test_times_of_day():
    read = as_arrow({"at": ["8:30", "08:30:15", "12:05 AM", "12:05pm"]})["at"].to_pylist()
    assert read == [time(8, 30), time(8, 30, 15), time(0, 5), time(12, 5)]


def test_day_and_month_are_told_by_the_column_or_else_by_the_table():
    table = as_arrow({"a": ["01/02/2024", "02/02/2024"], "b": ["03/04/2024", "04/13/2024"]})
    assert table.to_pylist()[0] == {"a": datetime(2024, 1, 2), "b": datetime(2024, 3, 4)}


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (
            ["02/02/2024", "01/02/2024"],
            "row 1, column at: '01/02/2024' could have the day or the month first",
        ),
        (["13/02/2024", "02/13/2024", "01/02/2024"], "row 2, .* could have the day or the month first"),
        (["13/02/2024", "02/13/2024"], "row 1, .* is not a time like the others"),
        (["2024-02-28", "2024-02-29", "2024-02-30"], "row 2, column at: '2024-02-30' is not a time"),
        (["2024-02-28", "soon", "2024-02-29"], "row 1, column at: 'soon' is not a time"),
    ],
)
def test_a_doubtful_date_is_named(texts, message):
    with pytest.raises(InputError, match=message):
        as_arrow({"at": texts})


def test_the_problem_remembers_the_order_and_a_later_table_may_show_another():
    problem = infer_problem({"at": ["13/01/2024"]})

    def days(problem, *texts):
        return (to_examples(problem, {"at": list(texts)}).rows[:, 0] / 86_400e6).tolist()

    assert days(problem, "02/01/1970") == [1]
    assert days(problem, "02/01/1970", "01/13/1970") == [31, 12]
    assert days(Problem("p", [Variable("at", "time", day_first=False)]), "02/01/1970") == [31]


@pytest.mark.parametrize("texts", [["1.2.10", "1.3.11"], ["12-34-56", "20-11-05"], ["25:30", "31:10"]])
def test_codes_that_resemble_times_stay_text(texts):
    assert as_arrow({"code": texts})["code"].to_pylist() == texts
