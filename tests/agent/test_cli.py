import sys

import pytest

from firedamp.cli import main

DESIGNED = "demo inspect train backtest run check replay discover export maintain reset"


def test_the_help_lists_the_agents_and_the_trainers_commands(capsys):
    with pytest.raises(SystemExit):
        main(["--help"])
    assert set(DESIGNED.split()) <= set(capsys.readouterr().out.split())


@pytest.mark.parametrize("arguments", [[], ["forecast"], ["run"], ["run", "--config", "no.toml"]])
def test_a_mistake_is_one_line_and_status_2(arguments, capsys):
    assert main(arguments) == 2
    assert len(capsys.readouterr().err.splitlines()) == 1


def test_without_the_extra_a_trainer_command_says_how_to_install_it(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "firedamp_trainer.commands.backtest", None)
    assert main(["backtest", "a", "b"]) == 2
    assert 'pip install ".[train]"' in capsys.readouterr().err
