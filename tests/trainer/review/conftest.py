import json

import pytest

from firedamp.cli import main


@pytest.fixture
def reviewed(capsys):
    """`review --json` of a store."""

    def run(store, *options):
        capsys.readouterr()
        assert main(["review", "--store", str(store), "--json", *map(str, options)]) == 0
        return json.loads(capsys.readouterr().out)

    return run
