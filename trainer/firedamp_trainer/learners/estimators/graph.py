"""A fitted estimator as a TFLite graph: scaled inputs in, the mean and the variance out."""

import numpy as np

from firedamp.models import Runner
from firedamp.units import Floats
from firedamp_trainer.learners.estimators.regression import Regression

CHECKED_ROWS = 200


def graph_of(regression: Regression, rows: Floats) -> bytes:
    """LiteRT must give, for these rows, what was scored, to a small part of its error."""
    from firedamp_trainer.learners.backend import keras  # TensorFlow, once there is a model
    from firedamp_trainer.learners.export import convert

    source = keras.Input(batch_shape=(1, rows.shape[1]))
    layer = keras.layers.Lambda(lambda x: regression(x, keras.ops), output_shape=(2,))
    graph = convert(keras.Model(source, layer(source)))

    rows, runner = rows[:: len(rows) // CHECKED_ROWS + 1], Runner(graph)
    (means, variances), served = regression(rows).T, np.array([runner(row) for row in rows]).T
    allowed = 0.05 * np.sqrt(variances) + 1e-3
    drifts = np.abs([served[0] - means, np.sqrt(served[1]) - np.sqrt(variances)])
    if not (drifts <= allowed).all():
        raise ArithmeticError(f"the graph strays from the fitted model by {drifts.max():.3g}")
    return graph
