import numpy as np
import pytest

from firedamp.forecast.bands import PATHS, WALK_SHARE, Bands, pack_paths
from firedamp.forecast.records import Prediction
from firedamp.models.manifest import ForecastCalibration

STILL = Prediction(mean=np.zeros(3), widths=np.ones((2, 3)), spread=1.0)
ONE_PATH = (1 - WALK_SHARE) / PATHS


def calm_bands():
    return Bands(3, 1, ForecastCalibration(paths=pack_paths(np.zeros((PATHS, 3)))))


@pytest.mark.parametrize("sign", [1, -1])
def test_one_far_error_counts_on_its_own_side_and_also_after_a_restart(sign):
    bands, restarted = calm_bands(), calm_bands()
    bands.learn(errors=np.array([[0.0, sign * 12.0, 0.0]]), factors=np.ones((1, 3)))
    restarted.restore(bands.dump())
    for each in bands, restarted:
        assert each.passage(STILL, sign * 10, low=sign < 0).probability == pytest.approx(
            ONE_PATH, rel=0.01
        )
        # Only the tail is left: 5% beyond the interval, falling with the cube of the distance.
        assert each.passage(STILL, -sign * 10, low=sign > 0).probability == pytest.approx(0.05e-3)
