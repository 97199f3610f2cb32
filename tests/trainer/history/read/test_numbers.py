import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from firedamp.errors import UserError
from firedamp_trainer.history.read.numbers import NumberFormat, read_numbers
from firedamp_trainer.history.table import Notes

NAN = np.nan


def numbers(cells, beside=(), decimal=None, missing=(), notes=None):
    column = pl.Series(cells, dtype=pl.String)
    spelling = NumberFormat.of(
        [column, pl.Series(beside, dtype=pl.String)], decimal, False, missing
    )
    lines = pl.Series(range(2, len(cells) + 2))
    read = read_numbers("ch4", column, lines, spelling, Notes() if notes is None else notes)
    return read and read[0]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["0,3", "1,234", "2"], [0.3, 1.234, 2]),
        (["0.3", "0,4", ",5"], [0.3, 0.4, 0.5]),
        (["1.234", "2.345"], [1.234, 2.345]),
        (["1,013.5", "998.2", "1,020"], [1013.5, 998.2, 1020]),
        (["1.013,5", "998,2", "1.020"], [1013.5, 998.2, 1020]),
        (["1 013,5", "1\u00a0020", "1'013.5", "1,234,567"], [1013.5, 1020, 1013.5, 1234567]),
        (
            ["3E-01", "3,5e-1", "+2", "−0.1", "０．３", "'0.3", '="0.4"'],
            [0.3, 0.35, 2, -0.1, 0.3, 0.3, 0.4],
        ),
        (["0.3 %CH4", "0.4%CH4", "0.5"], [0.3, 0.4, 0.5]),
        (["TRUE", "false", "On"], [1, 0, 1]),
        (["0.3", ">4", "<0.01"], [0.3, 4, 0.01]),
        (
            ["0.3", "0.4", "0.5", "0.6", "NaN", "inf", "1e999", "3.4e38"],
            [0.3, 0.4, 0.5, 0.6, *[NAN] * 4],
        ),
        (["0.3", "0.4", "0.5", "#DIV/0!", "about 2", "2.0 cal"], [0.3, 0.4, 0.5, NAN, NAN, NAN]),
        (["0.3", "0.4", *["断线"] * 5], [0.3, 0.4, *[NAN] * 5]),
    ],
)
def test_numbers_are_read_as_they_were_meant(cells, expected):
    np.testing.assert_equal(numbers(cells), expected)


def test_a_comma_before_three_digits_is_refused_until_something_settles_it():
    with pytest.raises(UserError, match=r"line 2: '1,234'.*--decimal"):
        numbers(["1,234", "2,345"])
    assert numbers(["1,234"], decimal="comma") == 1.234
    assert numbers(["1,234"], decimal="point") == 1234
    assert numbers(["1,234"], beside=["0,3"]) == 1.234
    assert numbers(["1,234"], beside=["0.3"]) == 1234


@pytest.mark.parametrize("cells", [["0.3", "1,234"], ["0,3", "1.234"]])
def test_the_other_mark_among_small_readings_is_not_taken_for_thousands(cells):
    with pytest.raises(UserError, match="line 3"):
        numbers(cells)


def test_a_column_in_two_units_is_refused():
    with pytest.raises(UserError, match="'%', 'ppm'"):
        numbers(["0.3%", "3000 ppm"])


def test_codes_for_no_reading_match_by_value_or_by_word():
    cells = ["0,3", "-200", "-200,0", "9999", "brak", "-2"]
    np.testing.assert_equal(numbers(cells, missing=["-200,9999.0", "BRAK"]), [0.3, *[NAN] * 4, -2])


def test_cells_with_no_number_are_counted_and_located():
    notes = Notes()
    numbers(["0.3", "n/a", "0.4", "n/a"], notes=notes)
    assert [str(note) for note in notes] == [
        "skipped: 'ch4': 2 cells with no number ('n/a'), from line 3"
    ]


def test_names_that_start_with_digits_are_text():
    assert numbers(["044A02", "044A03", "009A13"]) is None


@settings(max_examples=60)
@given(
    st.lists(st.integers(-(10**9), 10**9), min_size=1), st.sampled_from([",.", ".,", " ,", "'."])
)
def test_any_grouping_and_decimal_mark_reads_back(hundredths, marks):
    cells = [f"{n / 100:,.2f}".translate(str.maketrans(",.", marks)) for n in hundredths]
    assert numbers(cells).tolist() == [n / 100 for n in hundredths]
