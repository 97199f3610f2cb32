"""What one whole-horizon forecast costs in the model alone, and what it costs in other ways."""

import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime

from firedamp.models.file import read_model
from firedamp.models.runner import Runner
from firedamp_trainer.learners.backend import keras, silenced_stderr, tf
from firedamp_trainer.learners.export import checked
from fleet import graph_and_input
from to_onnx import translate

UNITS, WINDOW = 32, 30


def microseconds(call: Callable[[], object]) -> float:
    """The best of five spells of 0.2 s or more."""
    timer = timeit.Timer(call)
    count, _ = timer.autorange()
    return min(timer.repeat(5, count)) / count * 1e6


def time_calls(model: Path) -> tuple[float, float, float, float]:
    """Ours; a plain GRU by step in LiteRT, and by Keras's `predict`; ours in ONNX Runtime."""
    spec, (graph, test_input) = read_model(model).spec, graph_and_input(model)
    features, ours = np.array([test_input], np.float32), Runner(graph)

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(translate(graph), options)
    feed = {session.get_inputs()[0].name: features}
    np.testing.assert_allclose(session.run(None, feed)[0][0], ours(features[0]), atol=1e-4)

    # Unrolled, which is the baseline's fastest form.
    layers = [keras.layers.GRU(UNITS, unroll=True), keras.layers.Dense(1)]
    plain = keras.Sequential([keras.Input((WINDOW, len(spec.inputs)), batch_size=1), *layers])
    window = np.random.default_rng(0).random((1, WINDOW, len(spec.inputs)), np.float32)
    with silenced_stderr():
        converted = tf.lite.TFLiteConverter.from_keras_model(plain).convert()
    runner = Runner(checked(converted, window, np.asarray(plain(window))))

    def by_step(predict: Callable[[], np.ndarray]) -> None:
        for _ in range(spec.horizon):
            predicted = predict().item()
            window[0, :-1], window[0, -1, 0] = window[0, 1:], predicted

    return (
        microseconds(lambda: ours(features[0])),
        microseconds(lambda: by_step(lambda: runner(window.ravel()))),
        microseconds(lambda: by_step(lambda: plain.predict(window, verbose=0))),
        microseconds(lambda: session.run(None, feed)),
    )
