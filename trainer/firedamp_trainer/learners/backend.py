"""Keras and TensorFlow, imported without their notices about GPUs and CPU instructions."""

import gc
import logging
import os

from firedamp.models.native_stderr import silenced_stderr

__all__ = ["keras", "silenced_stderr", "tf"]

os.environ["KERAS_BACKEND"] = "tensorflow"  # whatever the user's keras.json says
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")  # slower on networks this small
os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")  # likewise
gc.disable()  # modules are never garbage, and searching them takes most of a second
with silenced_stderr():
    import keras
    import tensorflow as tf

    tf.get_logger().setLevel(logging.ERROR)
    logging.getLogger("absl").setLevel(logging.ERROR)
    tf.config.list_physical_devices()
gc.freeze()
gc.enable()
