"""Simulated exports in the styles of HMIs, historians, loggers and InfluxDB."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from firedamp.errors import UserError

START = datetime(2026, 3, 13, 23, 50, tzinfo=UTC)
COLUMNS = {"ch4": [0.3, 0.4, 0.5, 0.6], "air": [1.8, 2.1, 1.9, 2.2]}
TIMES = [START + timedelta(minutes=5 * row) for row in range(6)]


def fields(row, hours=0):
    time = TIMES[row]
    local = time + timedelta(hours=hours)
    days = time.timestamp() / 86_400 + 25_569
    return {"row": row, "d": local, "t": f"{local:%F %T}", "s": int(time.timestamp()), "days": days}


def wide(header, line, *extra, hours=0):
    """The four good rows, then each of `extra` at a later time."""
    rows = zip(*COLUMNS.values(), strict=True)
    lines = [line.format(a=a, b=b, **fields(i, hours)) for i, (a, b) in enumerate(rows)]
    return "\n".join([header, *lines, *(x.format(**fields(4 + i)) for i, x in enumerate(extra))])


def long(header, line, good="", *bad):
    """The good readings, then a zero of methane with each `bad` status."""
    cells = [(i, name, values[i], good) for i in range(4) for name, values in COLUMNS.items()]
    cells += [(4 + i, "ch4", 0, status) for i, status in enumerate(bad)]
    return "\n".join([header, *(line.format(n=n, v=v, q=q, **fields(i)) for i, n, v, q in cells)])


def status(name, good, *bad):
    return long(f"time,tag,value,{name}", "{t},{n},{v},{q}", good, *bad)


def assert_clean(history):
    assert {name: values.tolist() for name, values in history.columns.items()} == COLUMNS
    assert history.times.tolist() == [time.timestamp() for time in TIMES[:4]]
    assert not flags(history)


def flags(history):
    return "\n".join(note.text for note in history.notes if note.kind == "flag")


FLUX = ",result,table,_start,_time,"
SERIES = ",_result,0,2026-03-13T00:00:00Z,{d:%FT%TZ},"
SAME = {
    "OPC": status("Quality", 192, 0, 24),
    "OPC, uncertain": status("OPCQuality", 216, 68),
    "OPC in hexadecimal": status("Status", "0xC0", "0x18"),
    "OPC as floats": status("quality_code", "192.0", "8.00E+00"),
    "OPC UA": status("StatusCode", 0, 0x8005_0000, 0x4090_0000),
    "OPC UA with a sign": status("Status", 0, -2147155968),
    "OPC UA in words": status("StatusCode", "Good", "BadNotConnected", "UncertainLastUsableValue"),
    "OPC, with a mean below": status("Quality", 192, 0) + "\nMean,,1.1,170.7",
    "a validity": status("Valid", 1, 0),
    "a validity in words": status("IsValid", "TRUE", "FALSE"),
    "OPC in words": status("Quality", "OK", "Sensor Failure", "Out of Service"),
    "a flag for doubt": status("Questionable", "False", "True"),
    "a value that is called the status": long("czujnik,stan,czas", "{n},{v},{t}"),
    "a state that is unavailable": long("entity_id,state,time", "{n},{v},{t}")
    + "\nch4,unavailable,2026-03-14 00:10:00",
    "a server's time as well": long(
        "NodeId,SourceTimestamp,ServerTimestamp,Value", "{n},{t},{d:%F %H:%M}:02,{v}"
    ),
    "good or bad for the row": wide("time,ch4,air,status", "{t},{a},{b},Good", "{t},0,0,Bad"),
    "a quality in Chinese": status("质量", 192, 0),
    "a vendor's quality beside OPC's": long(
        "DateTime,TagName,Value,vValue,Quality,OPCQuality", "{t},{n},{v},{v},{q}", "0,192", "1,24"
    ),
    "a column for each type": long(
        "tagpath,intvalue,floatvalue,dataintegrity,t_stamp", "{n},,{v},{q},{s}000", 192, 500
    ),
    "a date, a time and milliseconds": long(
        ";Date,Time,Millitm,Tagname,Value,Status,Marker", "{d:%m/%d/%Y,%T},000,{n},{v},,"
    ),
    "a value that is called the state": long("entity_id,state,last_changed", "{n},{v},{t}"),
    "a state beside an attribute": long("entity_id,state,battery,time", "{n},{v},9{row},{t}"),
    "a state in other words": long("item,state,time", "{n},{v},{t}"),
    "a quality for the row": wide("time,ch4,air,quality", "{t},{a},{b},192", "{t},0,0,0"),
    "a quality for each sensor": wide(
        "time,ch4,ch4_Q,air,Quality air", "{t},{a},192,{b},Good", "{t},0,0,0,Bad"
    ),
    "a status after each sensor": wide(
        "time,ch4,Status,air,Status", "{t},{a},Good,{b},Good", "{t},0,Bad,,Good"
    ),
    "a status before each sensor": wide(
        "time,Status,ch4,Status,air", "{t},Good,{a},Good,{b}", "{t},Bad,0,Good,"
    ),
    "a validity denied": status("Status", "Valid", "Not valid", "Suspect"),
    "a sensor that has been calibrated": status("Status", "Calibrated", "Calibrating"),
    "a day beside an epoch": wide("date,unix,ch4,air", "{d:%F},{s},{a},{b}"),
    "a day beside a time": wide("date,recorded at,ch4,air", "{d:%F},{t},{a},{b}"),
    "a zone with a dash": wide("Time (UTC\u20135),ch4,air", "{t},{a},{b}", hours=-5),
    "a zone in full width": wide("时间\uff08UTC\uff0b8\uff09,ch4,air", "{t},{a},{b}", hours=8),
    "units in German": wide("Zeitpunkt,ch4,air\nyyyy-mm-dd,Vol.-%,m/sek", "{t},{a},{b}"),
    "milliseconds apart": wide("Date,Time,Millitm,ch4,air", "{d:%F,%T},0,{a},{b}"),
    "an event": wide("#,time,ch4,air,Host Connected", "{row},{t},{a},{b},", "{row},{t},,,Logged"),
    "an epoch as well": wide("time,epoch,ch4,air", "{t},{s},{a},{b}"),
    "an epoch first": wide("epoch,date,time,ch4,air", "{s},{d:%F,%T},{a},{b}"),
    "an epoch beside local time": wide(
        "date,time,unix_time,ch4,air", "{d:%F,%T},{s},{a},{b}", hours=8
    ),
    "an epoch beside unclear dates": wide(
        "time,epoch,ch4,air", "{d:%d/%m/%y %T},{s},{a},{b}", hours=8
    ),
    "counts of time": wide("time,ch4,air,unix,serial", "{t},{a},{b},{s},{days}"),
    "a date and time for each sensor": wide(
        "Date,Time,ch4,Date,Time,air", "{d:%F,%T},{a},{d:%F,%T},{b}"
    ),
    "a zone to the west": wide('"Date Time, GMT-05:00",ch4,air', "{t},{a},{b}", hours=-5),
    "a zone of half an hour": wide("Time (UTC+5:30),ch4,air", "{t},{a},{b}", hours=5.5),
    "a zone by name": wide("Time (Europe/Warsaw),ch4,air", "{t},{a},{b}", hours=1),
    "a zone among the units": wide("time,ch4,air\nUTC+8,%,m/s", "{t},{a},{b}", hours=8),
    "a zone beside a date": wide("Date,Time UTC+2,ch4,air", "{d:%F,%T},{a},{b}", hours=2),
    "a logger's own units": wide(
        "TOA5,a,b,1\nTIMESTAMP,RECORD,ch4,air\nTS,RN,Vol frac,knots\n,,Avg,Smp", "{t},{row},{a},{b}"
    ),
    "the time of a peak": wide("TIMESTAMP,ch4,ch4_TMx,air", "{t},{a},{d:%F %H}:00:07,{b}"),
    "AM and PM in a column": wide("Date,Time,,ch4,air", "{d:%F,%I:%M,%p},{a},{b}"),
    "AM and PM before the time": wide("Date,Half,Time,ch4,air", "{d:%F,%p,%I:%M},{a},{b}"),
    "AM and PM beside a full time": wide("Time,ch4,air,AM/PM", "{d:%F %I:%M},{a},{b},{d:%p}"),
    "AM and PM before each clock": wide("Date,Time,ch4,air", "{d:%F,%p %I:%M},{a},{b}"),
    "a shift called PM": wide("Time,shift,ch4,air", "{t},PM,{a},{b}"),
    "a start and an end beside a date": wide(
        "Date,From,To,ch4,air", "{d:%F,%H:%M,%H:%M:30},{a},{b}"
    ),
    "a zone in minutes to the west": wide(
        "Time (GMT -210 mins),ch4,air", "{t},{a},{b}", hours=-3.5
    ),
    "a zone in minutes to the east": wide("Time (UTC+60 min),ch4,air", "{t},{a},{b}", hours=1),
    "types below the names": wide("#NAMES\nt_stamp,ch4,air\n#TYPES\ndate,F,I", "{t},{a},{b}"),
    "tags above their times": wide("ch4,,air,", "{t},{a},{t},{b}", "{t},Shutdown,,"),
    "tags above their values, and a count": wide(",ch4,,air\nCount,4,Count,4", "{t},{a},{t},{b}"),
    "Flux": long(FLUX + "_value,_field,_measurement", SERIES + "{v},{n},mine"),
    "Flux, pivoted": wide(FLUX + "_measurement,ch4,air", SERIES + "mine,{a},{b}"),
    "Flux, with other columns in each table": wide(FLUX + "_value,_field", SERIES + "{a},ch4")
    + wide(f"\n\n{FLUX}duct,_field,_value", SERIES + "north,air,{b}"),
    "InfluxQL": wide("name,time,ch4", "gas,{s}000000000,{a}")
    + wide("\nname,time,air", "vent,{s}000000000,{b}"),
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_an_export_gives_the_readings_alone(read, text):
    assert_clean(read(text))


def test_codes_that_are_not_standard_are_flagged_until_the_good_one_is_named(read):
    text = status("Status", 0, 3, 192)
    history = read(text)
    assert history.column("ch4").tolist() == [*COLUMNS["ch4"], 0, 0]
    assert "'Status'" in flags(history)
    assert "'0' in 8 rows" in flags(history)
    assert "--good" in flags(history)
    assert_clean(read(text, good=("0",)))


@pytest.mark.parametrize("name", ["ssTransducerState", "zt"])
@pytest.mark.parametrize(("good", "bad"), [("0", "16"), ("N", "C")])
def test_a_few_codes_beside_each_value_are_a_status_whatever_their_name(read, name, good, bad):
    header = f"csDataTime,ssPoint,ssAnalogUnit,ssAlarmHigh,{name},ssAnalogValue"
    text = long(header, "{t},{n},%,1.00,{q},{v}", good, bad)
    assert f"'{name}'" in flags(read(text))
    assert "--good" in flags(read(text))
    assert_clean(read(text, good=(good,)))


def test_a_status_column_of_any_name_can_be_named(read):
    text = wide("time,ch4,air,code", "{t},{a},{b},7", "{t},0,0,9")
    assert_clean(read(text, quality_column="code", good=("7,8",)))
    with pytest.raises(UserError, match="--quality-column"):
        read(text, good=("7",))
    with pytest.raises(UserError, match=r"every reading as bad.*--good"):
        read(text, quality_column="code", good=("1",))


def test_a_status_may_give_many_reasons(read):
    faults = [f"{TIMES[5]:%F %T},ch4,0,Bad: error {code}" for code in range(30)]
    assert_clean(read("\n".join([status("Status", "Good"), *faults])))


def test_uncertain_readings_can_be_kept(read):
    assert len(read(status("Quality", 192, 84, 0), good=("192", "84"))) == 5


def test_a_machines_state_and_the_airflow_q_are_readings(read):
    history = read(wide("time,ch4,Q,fan status", "{t},{a},19{row},{row}"))
    assert list(history.columns) == ["ch4", "Q", "fan status"]
    assert not flags(history)


@pytest.mark.parametrize("cell", ["0.9{row}", "on"])
def test_a_column_that_is_only_named_like_a_status_stays_a_sensor(read, cell):
    assert list(read(wide("time,fan,fan state", "{t},{a}," + cell)).columns) == ["fan", "fan state"]


@pytest.mark.parametrize(
    ("header", "good", "bad"),
    [
        ("CH4 instant,Quality", "{a},192", "0,0"),
        ("Q,air,Quality", "{a},{b},Good", "0,0,Bad"),
        ("distance,distance status,air", "{a},Good,{b}", "0,Bad,2"),
        ("CH4.PV,CH4.Quality,air.PV,air.Quality", "{a},192,{b},192", "0,0,2,192"),
        ("CH4_pct,CH4_status,air", "{a},Good,{b}", "0,Bad,2"),
        ("ch4,air,Quality,speed,State", "{a},{b},192,3,1", "0,0,0,0,1"),
    ],
)
def test_a_bad_reading_is_skipped_whatever_its_sensor_is_called(read, header, good, bad):
    values = read(wide(f"time,{header}", "{t}," + good, "{t}," + bad)).column(header.split(",")[0])
    assert values[np.isfinite(values)].tolist() == COLUMNS["ch4"]


def test_each_quantity_of_a_station_has_its_own_quality(read):
    lines = [
        f"{time:%F %T},{station},{0 if bad else 0.4},{0 if bad else 192},2.1,192"
        for time in TIMES
        for station in "AB"
        for bad in [station == "A" and time == TIMES[2]]
    ]
    history = read("\n".join(["time,station,ch4,ch4_quality,air,air_quality", *lines]))
    counts = {name: np.isfinite(values).sum() for name, values in history.columns.items()}
    assert counts == {"A ch4": 5, "A air": 6, "B ch4": 6, "B air": 6}


@pytest.mark.parametrize(
    ("text", "option"),
    [
        (wide("time,ch4,Overall quality", "{t},{a},Good", "{t},0,Bad"), "--quality-column"),
        (status("Q", 192, 0), "--quality-column"),
        (status("Quality", "Good", "Substituted"), "--good"),
        (status("Status", 0, 3, "Bad"), "--good"),
    ],
)
def test_a_reading_that_is_kept_in_doubt_is_flagged(read, text, option):
    history = read(text)
    assert history.column("ch4").tolist() == [*COLUMNS["ch4"], 0]
    assert option in flags(history)


@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("sensor,status", "{a},{row}"),
        ("ch4,state,mode", "{a},0.5,auto"),
        ("风量,有效风量", "{a},100{row}"),
        ("ch4,quality", "{a},531{row}"),
        ("air,air quality", "{a},19{row}"),
        ("return,return Q [m3/min]", "{a},192"),
    ],
)
def test_a_measurement_that_is_named_like_a_status_takes_no_reading_away(read, header, line):
    history = read(wide(f"time,{header}", "{t}," + line))
    assert list(history.columns) == header.split(",")[:2]
    assert next(iter(history.columns.values())).tolist() == COLUMNS["ch4"]


@pytest.mark.parametrize("zone", ["UTC+5.30", "UTC offset +8", "GMT 5 30", "GMT+120", "GMT+330"])
def test_a_zone_that_is_only_half_understood_is_left_to_the_option(read, zone):
    text = wide(f"Time ({zone}),ch4,air", "{t},{a},{b}", hours=5.5)
    with pytest.raises(UserError, match="--timezone"):
        read(text)
    assert_clean(read(text, timezone="Asia/Kolkata"))
    assert_clean(read(wide(f"Time ({zone}),ch4,air", "{t}+05:30,{a},{b}", hours=5.5)))


def test_a_pair_of_zones_is_left_to_the_option(read):
    text = wide("Time (GMT/BST),ch4,air", "{t},{a},{b}", hours=1)
    assert read(text).timezone is None
    assert_clean(read(text, timezone="UTC+1"))


@pytest.mark.parametrize(
    ("zone", "hours"),
    [("GMT+5.5", 5.5), ("GMT 2 hours", 2), ("UTC\u221202:00", -2), ("GMT+0530", 5.5)],
)
def test_a_clear_zone_is_read_however_it_is_spelled(read, zone, hours):
    assert_clean(read(wide(f"Time ({zone}),ch4,air", "{t},{a},{b}", hours=hours)))


@pytest.mark.parametrize(("hours", "wraps"), [(0, True), (13, True), (10, False)])
def test_a_twelve_hour_clock_whose_halves_are_not_understood_is_flagged(read, hours, wraps):
    text = wide("Date,Time,x,ch4,air", "{d:%F,%I:%M,%p},{a},{b}", hours=hours)
    assert not flags(read(text))
    assert ("12 hours off" in flags(read(text.replace("M,", ",")))) == wraps


def test_a_zone_in_the_header_counts_before_the_option(read):
    text = wide("Time (UTC),ch4,air", "{t},{a},{b}")
    assert_clean(read(text, timezone="Asia/Shanghai"))


def test_the_start_and_end_of_an_interval_are_not_one_time(read):
    with pytest.raises(UserError, match="--time"):
        read(wide("from,to,ch4", "{t},{d:%F %H:%M}:30,{a}"))


def test_series_of_one_field_are_named_by_the_tags_that_differ(read):
    text = "\n\n".join(
        wide(f"{FLUX}_value,_field,mine,{tag}", SERIES + line)
        for tag, line in [("face", "{a},ch4,A,7"), ("duct", "{b},ch4,A,north"), ("x", "1,co,A,y")]
    )
    history = read(text)
    assert list(history.columns) == ["7 ch4", "north ch4", "co"]
    assert history.column("north ch4").tolist() == COLUMNS["air"]


@pytest.mark.parametrize(("late_seconds", "rows"), [(0.137, 4), (2, 8)])
def test_the_readings_of_one_poll_share_a_row(read, late_seconds, rows):
    lines = [
        f"{time.timestamp() + late},{name},1"
        for time in TIMES[:4]
        for name, late in [("a", 0), ("b", late_seconds)]
    ]
    history = read("\n".join(["time,sensor,value", *lines]))
    assert len(history) == rows
    assert [np.isfinite(values).sum() for values in history.columns.values()] == [4, 4]
    assert history.times[0] == START.timestamp()
