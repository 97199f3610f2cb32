from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from firedamp_trainer.reports.canvas import HALF, THIRD, WIDE, dated_axes

START = datetime(2026, 3, 1, tzinfo=UTC)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("size", [WIDE, HALF, THIRD])
def test_every_span_from_a_minute_to_years_has_round_ticks(size):
    ticks, start = dated_axes(size, "Asia/Shanghai").xaxis.get_major_locator(), START
    for seconds in np.geomspace(60, 1e8, 150):
        assert len(ticks.tick_values(start, start + timedelta(seconds=seconds))) <= size[0] + 6
