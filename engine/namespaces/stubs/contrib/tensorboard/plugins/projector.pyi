# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.formats.protobuf.protos import (EmbeddingInfo as EmbeddingInfo,
    ProjectorConfig as ProjectorConfig, SpriteMetadata as SpriteMetadata)
from engine.library.summaries import (visualize_embeddings as visualize_embeddings)
__all__ = ["EmbeddingInfo", "ProjectorConfig", "SpriteMetadata", "visualize_embeddings"]
