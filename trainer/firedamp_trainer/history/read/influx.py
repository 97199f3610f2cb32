"""InfluxDB's CSV, in which each series may be a table with columns of its own."""

import polars as pl

from firedamp_trainer.history import words
from firedamp_trainer.history.read.header import Body, Row
from firedamp_trainer.history.read.numbers import holds_numbers
from firedamp_trainer.history.read.sheets import Sheet

_OF_THE_QUERY = ("result", "table", "_start", "_stop")


def influx_readings(sheet: Sheet) -> Body | None:
    """A row for each reading, with its time, sensor and value. `None` for any other sheet."""
    top = sheet.cells.head(10).rows()
    flux = any({"result", "table", "_time"} <= set(row) for row in top)
    if not flux and not any(row[:1] == ("name",) and "time" in row[1:3] for row in top):
        return None
    time = "_time" if flux else "time"
    is_header = sheet.cells.select(pl.any_horizontal(pl.all() == time)).to_series().fill_null(False)
    headers = sheet.cells.filter(is_header)
    if not flux and headers.n_unique() == 1:  # InfluxQL with one set of columns: a plain table
        return None

    cells = sheet.cells.with_columns(line=sheet.lines)
    annotation = pl.nth(0).str.starts_with("#").fill_null(False)
    starts = is_header.arg_true().to_list()
    tables = []
    for start, end, header in zip(starts, [*starts[1:], len(cells)], headers.rows(), strict=True):
        above = sheet.cells[max(start - 3, 0) : start].rows()
        group_key = next((row for row in above if row[0] == "#group"), None)
        rows = cells[start + 1 : end].filter(~annotation)
        tables.append(_long(rows, header, group_key, time))
    readings = pl.concat(tables, how="diagonal")
    keys = [name for name in readings.columns if name not in ("line", time, "_value")]
    series = _named(readings.select(keys).unique(maintain_order=True))
    readings = readings.join(series, on=keys, nulls_equal=True, maintain_order="left")
    columns = {time: readings[time], "_field": readings["_sensor"], "_value": readings["_value"]}
    return Body(columns, readings["line"], {}) if len(readings) else None


def _long(rows: pl.DataFrame, header: Row, group_key: Row | None, time: str) -> pl.DataFrame:
    """One table under its own names. A pivoted one has a column for each field."""
    columns = {
        name: cells
        for name, cells in zip(header, rows, strict=False)
        if name and name not in _OF_THE_QUERY
    }
    table = pl.DataFrame(columns | {"line": rows["line"]})
    if "_value" in columns:
        return table if "_field" in columns else table.with_columns(_field=pl.lit("value"))
    tags = [name for name, key in zip(header, group_key or (), strict=False) if key == "true"]
    fields = [n for n, cells in columns.items() if n not in (time, *tags) and holds_numbers(cells)]
    index = [name for name in table.columns if name not in (*fields, "_field")]
    if not fields:
        return table.select(index).clear().with_columns(_field=pl.lit(""), _value=pl.lit(""))
    return table.unpivot(fields, index=index, variable_name="_field", value_name="_value")


def _named(series: pl.DataFrame) -> pl.DataFrame:
    """Name each series by its field, after the tags that tell it from that field's others."""
    field = pl.col("_field")
    tags = [pl.col(name) for name in series.columns if name != "_field"]
    parts = [pl.when(tag.n_unique().over(field) > 1).then(tag) for tag in tags]
    telling = ~field.is_in(words.VALUE) | (pl.len().over(field) == 1)
    name = pl.concat_str(*parts, pl.when(telling).then(field), separator=" ", ignore_nulls=True)
    return series.with_columns(_sensor=name)
