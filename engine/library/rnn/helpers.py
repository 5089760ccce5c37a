"""How a decoder picks a symbol from each output, and what it is fed next."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from engine.builders.arrays import shapes as arrays
from engine.builders.base import Operand, convert_to_tensor, name_scope
from engine.builders.flow.cond import cond
from engine.builders.flow.tensor_arrays import TensorArray
from engine.builders.math import elementwise as math
from engine.builders.math import reductions
from engine.builders.nn.embedding import embedding_lookup
from engine.builders.random import categorical, random_uniform
from engine.core import dtypes
from engine.core.operation import Tensor
from engine.core.tensor_shape import TensorShape
from engine.library.rnn.unrolling import swap_batch_and_time


def embedder(embedding: Any) -> Callable[[Tensor], Any]:
    """`embedding` may be a table, or a function of the ids."""
    return embedding if callable(embedding) else lambda ids: embedding_lookup(embedding, ids)


def _best(outputs: Tensor) -> Tensor:
    return reductions.argmax(outputs, -1, output_type=dtypes.int32)


def _drawn(logits: Tensor, seed: int | None) -> Tensor:
    return arrays.squeeze(categorical(logits, 1, dtypes.int32, seed), [1])


class Helper:
    @property
    def batch_size(self) -> Any:
        raise NotImplementedError("batch_size has not been implemented")

    @property
    def sample_ids_shape(self) -> TensorShape:
        return TensorShape([])

    @property
    def sample_ids_dtype(self) -> Any:
        return dtypes.int32

    def initialize(self, name: str | None = None) -> tuple[Tensor, Any]:
        """Which sequences are finished from the start, and the first inputs."""
        raise NotImplementedError

    def sample(self, time: Tensor, outputs: Any, state: Any, name: str | None = None) -> Any:
        raise NotImplementedError

    def next_inputs(
        self, time: Tensor, outputs: Any, state: Any, sample_ids: Any, name: str | None = None
    ) -> tuple[Tensor, Any, Any]:
        """Which sequences are finished now, the next inputs, and the next state."""
        raise NotImplementedError


class TrainingHelper(Helper):
    """Feeds the true sequence, whatever the decoder predicts."""

    def __init__(
        self,
        inputs: Any,
        sequence_length: Operand,
        time_major: bool = False,
        name: str | None = None,
    ) -> None:
        with name_scope(name, "TrainingHelper", [inputs, sequence_length]):
            self.inputs = inputs = convert_to_tensor(inputs, name="inputs")
            series = inputs if time_major else swap_batch_and_time(inputs)
            self._steps = TensorArray(series.dtype, arrays.shape(series)[0]).unstack(series)
            self.sequence_length = convert_to_tensor(sequence_length, name="sequence_length")
            if self.sequence_length.rank != 1:
                raise ValueError(
                    "Expected sequence_length to be a vector, but received shape: "
                    f"{self.sequence_length.shape}"
                )
            self._zero_inputs = arrays.zeros_like(series[0])
            self._batch_size = arrays.size(self.sequence_length)

    @property
    def batch_size(self) -> Any:
        return self._batch_size

    def _inputs_at(self, time: Operand) -> tuple[Tensor, Any]:
        finished = self.sequence_length <= convert_to_tensor(time, dtypes.int32)
        is_over = reductions.reduce_all(finished)
        return finished, cond(is_over, lambda: self._zero_inputs, lambda: self._steps.read(time))

    def initialize(self, name: str | None = None) -> tuple[Tensor, Any]:
        with name_scope(name, "TrainingHelperInitialize"):
            return self._inputs_at(0)

    def sample(self, time: Tensor, outputs: Any, state: Any = None, name: str | None = None) -> Any:
        with name_scope(name, "TrainingHelperSample"):
            return _best(outputs)

    def next_inputs(
        self,
        time: Tensor,
        outputs: Any,
        state: Any,
        sample_ids: Any = None,
        name: str | None = None,
    ) -> tuple[Tensor, Any, Any]:
        with name_scope(name, "TrainingHelperNextInputs"):
            return *self._inputs_at(time + 1), state


class ScheduledEmbeddingTrainingHelper(TrainingHelper):
    """Now and then feeds a sample of the decoder's own. Elsewhere the sample's id is -1."""

    def __init__(
        self,
        inputs: Any,
        sequence_length: Operand,
        embedding: Any,
        sampling_probability: Operand,
        time_major: bool = False,
        seed: int | None = None,
        scheduling_seed: int | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(inputs, sequence_length, time_major, name)
        self._embed = embedder(embedding)
        self._probability = sampling_probability
        self._seed = seed
        self._scheduling_seed = scheduling_seed

    def sample(self, time: Tensor, outputs: Any, state: Any = None, name: str | None = None) -> Any:
        batch = [self.batch_size]
        is_drawn = random_uniform(batch, seed=self._scheduling_seed) < self._probability
        return arrays.where(is_drawn, _drawn(outputs, self._seed), arrays.fill(batch, -1))

    def next_inputs(
        self,
        time: Tensor,
        outputs: Any,
        state: Any,
        sample_ids: Any = None,
        name: str | None = None,
    ) -> tuple[Tensor, Any, Any]:
        finished, true_inputs, state = super().next_inputs(time, outputs, state, sample_ids, name)
        own = self._embed(math.maximum(sample_ids, 0))
        return finished, arrays.where(sample_ids >= 0, own, true_inputs), state


class GreedyEmbeddingHelper(Helper):
    """Feeds the embedding of the likeliest symbol, until that is `end_token`."""

    def __init__(self, embedding: Any, start_tokens: Operand, end_token: Operand) -> None:
        self._embedding_fn = embedder(embedding)
        self._start_tokens = convert_to_tensor(start_tokens, dtypes.int32, "start_tokens")
        self._end_token = convert_to_tensor(end_token, dtypes.int32, "end_token")
        if self._start_tokens.rank != 1:
            raise ValueError("start_tokens must be a vector")
        if self._end_token.rank != 0:
            raise ValueError("end_token must be a scalar")
        self._batch_size = arrays.size(self._start_tokens)
        self._start_inputs = self._embedding_fn(self._start_tokens)

    @property
    def batch_size(self) -> Any:
        return self._batch_size

    def initialize(self, name: str | None = None) -> tuple[Tensor, Any]:
        return arrays.tile([False], [self._batch_size]), self._start_inputs

    def sample(self, time: Tensor, outputs: Any, state: Any, name: str | None = None) -> Any:
        return _best(outputs)

    def next_inputs(
        self, time: Tensor, outputs: Any, state: Any, sample_ids: Any, name: str | None = None
    ) -> tuple[Tensor, Any, Any]:
        finished = math.equal(sample_ids, self._end_token)
        following = cond(
            reductions.reduce_all(finished),
            lambda: self._start_inputs,
            lambda: self._embedding_fn(sample_ids),
        )
        return finished, following, state


class SampleEmbeddingHelper(GreedyEmbeddingHelper):
    """Draws each symbol from the distribution that the outputs are the logits of."""

    def __init__(
        self,
        embedding: Any,
        start_tokens: Operand,
        end_token: Operand,
        softmax_temperature: Operand = None,
        seed: int | None = None,
    ) -> None:
        super().__init__(embedding, start_tokens, end_token)
        self._temperature = softmax_temperature
        self._seed = seed

    def sample(self, time: Tensor, outputs: Any, state: Any, name: str | None = None) -> Any:
        logits = outputs if self._temperature is None else outputs / self._temperature
        return _drawn(logits, self._seed)


class CustomHelper(Helper):
    """A helper made of three functions."""

    def __init__(
        self,
        initialize_fn: Callable[[], Any],
        sample_fn: Callable[..., Any],
        next_inputs_fn: Callable[..., Any],
        sample_ids_shape: Any = None,
        sample_ids_dtype: Any = None,
    ) -> None:
        self._initialize_fn = initialize_fn
        self._sample_fn = sample_fn
        self._next_inputs_fn = next_inputs_fn
        self._ids_shape = TensorShape(sample_ids_shape or [])
        self._ids_dtype = sample_ids_dtype or dtypes.int32
        self._batch_size: Tensor | None = None

    @property
    def batch_size(self) -> Any:
        if self._batch_size is None:
            raise ValueError("batch_size accessed before initialize was called")
        return self._batch_size

    @property
    def sample_ids_shape(self) -> TensorShape:
        return self._ids_shape

    @property
    def sample_ids_dtype(self) -> Any:
        return self._ids_dtype

    def initialize(self, name: str | None = None) -> tuple[Tensor, Any]:
        finished, inputs = self._initialize_fn()
        self._batch_size = arrays.size(finished)
        return finished, inputs

    def sample(self, time: Tensor, outputs: Any, state: Any, name: str | None = None) -> Any:
        return self._sample_fn(time=time, outputs=outputs, state=state)

    def next_inputs(
        self, time: Tensor, outputs: Any, state: Any, sample_ids: Any, name: str | None = None
    ) -> Any:
        return self._next_inputs_fn(time=time, outputs=outputs, state=state, sample_ids=sample_ids)
