"""Payload bytes in, readings and counted rejections out."""

from firedamp.decode.decoder import Decoder
from firedamp.decode.format import MAX_PAYLOAD_BYTES, Reason

__all__ = ["MAX_PAYLOAD_BYTES", "Decoder", "Reason"]
