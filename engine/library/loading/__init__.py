"""`open_model`: whatever TensorFlow saved, as a graph and a session that is ready to run."""

from engine.formats.errors import ModelError
from engine.library.loading.model import Model, Signature
from engine.library.loading.opening import open_model

__all__ = ["Model", "ModelError", "Signature", "open_model"]
