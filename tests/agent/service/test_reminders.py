from firedamp.service.reminders import Reminders
from rig.drive import Drive
from rig.gateway import FORECAST, SENSOR


def logged(caplog, drive, minutes, each_minute=lambda minute: None):
    reminders = Reminders()
    for minute in range(minutes):
        each_minute(minute)
        reminders.check(drive.engine, drive.now)
        drive.wait(60)
    return caplog.messages


def test_a_sensor_that_never_reports_and_its_forecast_are_logged_every_six_hours(caplog):
    lines = logged(caplog, Drive(SENSOR + FORECAST), 7 * 60)
    subjects = [line.split(" has")[0] for line in lines if "no reading yet" in line]
    assert subjects == ["sensor ch4", "forecast ch4"] * 2


def test_a_lasting_problem_is_logged_with_its_key_and_a_passing_one_is_not(caplog):
    drive, values = Drive(SENSOR), [0.3, -127, 0.3, 0.31, -127, -127, -127]
    [line] = logged(caplog, drive, 7, lambda minute: drive.read(values[minute], after=0))
    assert "out of range" in line
    assert "sensors.ch4.range" in line
