"""Running a cell over time: as one copy for each step, or in a loop."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from engine.builders.arrays import shapes as arrays
from engine.builders.base import Operand, apply, constant, convert_to_tensor, name_scope
from engine.builders.basic.default_graph import control_dependencies
from engine.builders.basic.values import identity
from engine.builders.flow.cond import Assert, cond
from engine.builders.flow.tensor_arrays import TensorArray
from engine.builders.flow.while_loop import while_loop
from engine.builders.math import elementwise as math
from engine.builders.math import reductions
from engine.builders.variables.scopes import get_variable_scope, variable_scope
from engine.core import dtypes, nest
from engine.core.operation import Tensor
from engine.library.rnn.base import batch_size_of, check_cell, sizes_of


def swap_batch_and_time(x: Tensor) -> Tensor:
    if x.sizes is None:
        later = reductions.range(2, arrays.rank(x))
        return arrays.transpose(x, arrays.concat([[1, 0], later], 0))
    return x if len(x.sizes) < 2 else arrays.transpose(x, [1, 0, *range(2, len(x.sizes))])


def keep_finished(finished: Tensor, old: Any, new: Any) -> Any:
    """`new`, except in the rows of the batch that have finished."""

    def choose(before: Any, after: Any) -> Any:
        if isinstance(after, TensorArray) or after.shape.ndims == 0:
            return after
        return arrays.where(finished, before, after)

    return nest.pack_sequence_as(new, list(map(choose, nest.flatten(old), nest.flatten(new))))


def _first_state(cell: Any, initial_state: Any, batch_size: Any, dtype: Any) -> Any:
    if initial_state is not None:
        return initial_state
    if not dtype:
        raise ValueError("If there is no initial_state, you must give a dtype.")
    return cell.zero_state(batch_size, dtype)


def _lengths(sequence_length: Operand) -> Tensor | None:
    if sequence_length is None:
        return None
    lengths: Tensor = math.cast(sequence_length, dtypes.int32)
    if lengths.rank not in (None, 1):
        raise ValueError(
            f"sequence_length must be a vector of length batch_size, but saw shape: {lengths.shape}"
        )
    return identity(lengths, name="sequence_length")


def _step(cell: Any, inputs: Any, state: Any, finished: Tensor | None) -> tuple[Any, Any]:
    output, following = cell(inputs, state)
    if finished is None:
        return output, following
    nothing = nest.map_structure(arrays.zeros_like, output)
    return keep_finished(finished, nothing, output), keep_finished(finished, state, following)


def _step_unless_over(cell: Any, inputs: Any, state: Any, finished: Tensor) -> tuple[Any, Any]:
    """Once every sequence is over the cell does not run, so padding cannot reach a gradient."""
    taken: Any = None

    def step() -> list[Any]:
        nonlocal taken
        taken = _step(cell, inputs, state, finished)
        nest.assert_same_structure(state, taken[1])
        return nest.flatten(taken)

    def skip() -> list[Any]:
        nothing = [
            arrays.zeros([arrays.size(finished), *sizes_of(size)], output.dtype)
            for size, output in zip(nest.flatten(cell.output_size), nest.flatten(taken[0]))
        ]
        return [*nothing, *nest.flatten(state)]

    results = cond(math.logical_not(reductions.reduce_all(finished)), step, skip, strict=True)
    for result, computed in zip(results, nest.flatten(taken)):
        if isinstance(result, Tensor):
            result.set_shape(computed.shape)
    return nest.pack_sequence_as(taken, results)  # type: ignore[no-any-return]


def static_rnn(
    cell: Any,
    inputs: Sequence[Any],
    initial_state: Any = None,
    dtype: Any = None,
    sequence_length: Operand = None,
    scope: Any = None,
) -> tuple[list[Any], Any]:
    """The cell's output for each of a list of inputs, and its last state."""
    check_cell("cell", cell)
    if not nest.is_sequence(inputs):
        raise TypeError("inputs must be a sequence")
    if not inputs:
        raise ValueError("inputs must not be empty")
    with variable_scope(scope or "rnn") as opened:
        first = convert_to_tensor(nest.flatten(inputs)[0])
        state = _first_state(cell, initial_state, batch_size_of(first), dtype)
        lengths = _lengths(sequence_length)
        outputs = []
        for time, step_inputs in enumerate(inputs):
            if time:
                opened.reuse_variables()
            if lengths is None:
                output, state = cell(step_inputs, state)
            else:
                output, state = _step_unless_over(cell, step_inputs, state, lengths <= time)
            outputs.append(output)
        return outputs, state


def dynamic_rnn(
    cell: Any,
    inputs: Any,
    sequence_length: Operand = None,
    initial_state: Any = None,
    dtype: Any = None,
    parallel_iterations: int | None = None,
    swap_memory: bool = False,
    time_major: bool = False,
    scope: Any = None,
) -> tuple[Any, Any]:
    """The cell's outputs along the time axis of `inputs`, and its last state."""
    check_cell("cell", cell)
    with variable_scope(scope or "rnn"):
        series = [convert_to_tensor(tensor) for tensor in nest.flatten(inputs)]
        for tensor in series:
            _check_series(tensor)
        if not time_major:
            series = [swap_batch_and_time(tensor) for tensor in series]
        batch_size = batch_size_of(series[0], 1)
        state = _first_state(cell, initial_state, batch_size, dtype)
        lengths = _lengths(sequence_length)
        if lengths is not None:
            fits = reductions.reduce_all(math.equal(arrays.shape(lengths), [batch_size]))
            facts = [f"Expected shape for Tensor {lengths.name} is ", [batch_size]]
            check = Assert(fits, [*facts, " but saw shape: ", arrays.shape(lengths)])
            with control_dependencies([check]):
                lengths = identity(lengths, name="CheckSeqLen")
        dtype = dtype or nest.flatten(state)[0].dtype
        inputs = nest.pack_sequence_as(inputs, series)
        outputs, state = _loop(cell, inputs, state, lengths, dtype, parallel_iterations or 32)
        return outputs if time_major else nest.map_structure(swap_batch_and_time, outputs), state


def _check_series(tensor: Tensor) -> None:
    if tensor.sizes is not None and len(tensor.sizes) < 3:
        raise ValueError(f"Shape {tensor.shape} must have rank at least 3")
    if tensor.sizes is None or None in tensor.sizes[2:]:
        raise ValueError(
            "Input size (depth of inputs) must be accessible via shape inference, but saw value "
            "None."
        )


def _loop(
    cell: Any, inputs: Any, state: Any, lengths: Tensor | None, dtype: Any, parallel: int
) -> tuple[Any, Any]:
    series = nest.flatten(inputs)
    static_steps, static_batch = series[0].sizes[:2]
    steps = arrays.shape(series[0])[0]
    sizes = [sizes_of(size) for size in nest.flatten(cell.output_size)]
    with name_scope("dynamic_rnn") as base:
        pass
    sources = [
        TensorArray(tensor.dtype, steps, tensor_array_name=f"{base}input_{at}").unstack(tensor)
        for at, tensor in enumerate(series)
    ]
    sinks = [
        TensorArray(
            dtype,
            steps,
            element_shape=[static_batch, *size],
            tensor_array_name=f"{base}output_{at}",
        )
        for at, size in enumerate(sizes)
    ]
    # Steps past the longest sequence are never written, and so read as zeros.
    last = steps
    if lengths is not None:
        last = math.minimum(steps, math.maximum(1, reductions.reduce_max(lengths)))

    def body(time: Tensor, sinks: list[TensorArray], state: Any) -> tuple[Any, ...]:
        step_inputs = nest.pack_sequence_as(inputs, [source.read(time) for source in sources])
        output, following = _step(
            cell, step_inputs, state, None if lengths is None else time >= lengths
        )
        # TensorFlow takes no plain tuple for an LSTMStateTuple here, nor a list for a tuple.
        nest.assert_same_structure(state, following)
        written = [sink.write(time, value) for sink, value in zip(sinks, nest.flatten(output))]
        return time + 1, written, following

    start = (constant(0, name="time"), sinks, state)
    _, sinks, state = while_loop(lambda time, *_: time < last, body, start, None, parallel)
    outputs = [sink.stack() for sink in sinks]
    for output, size in zip(outputs, sizes):
        output.set_shape([static_steps, static_batch, *size])
    return nest.pack_sequence_as(cell.output_size, outputs), state


def raw_rnn(
    cell: Any,
    loop_fn: Callable[..., Any],
    parallel_iterations: int | None = None,
    swap_memory: bool = False,
    scope: Any = None,
) -> tuple[Any, Any, Any]:
    """A loop that `loop_fn(time, cell_output, cell_state, loop_state)` feeds and stops.

    It returns which sequences are finished, the next input and state, what to emit, and its own
    state. The results are TensorArrays of what was emitted, the last state, and the loop's own.
    """
    check_cell("cell", cell)
    with variable_scope(scope or "rnn"):
        start = constant(0)
        finished, inputs, state, example, own = loop_fn(start, None, None, None)
        inputs, state = nest.map_structure(convert_to_tensor, (inputs, state))
        structure = cell.output_size if example is None else example
        if example is None:
            forms = [(nest.flatten(state)[0].dtype, sizes_of(x)) for x in nest.flatten(structure)]
        else:
            forms = [(x.dtype, x.shape) for x in nest.flatten(example)]
        batch = nest.flatten(inputs)[0].shape[:1]
        sinks = [TensorArray(d, 0, True, element_shape=batch.concatenate(s)) for d, s in forms]

        def body(time: Any, was_over: Any, inputs: Any, sinks: Any, state: Any, kept: Any) -> Any:
            is_over, inputs, following, emitted, changed = loop_fn(
                time + 1, *cell(inputs, state), None if own is None else kept
            )
            values = nest.flatten(emitted)
            values = keep_finished(was_over, list(map(arrays.zeros_like, values)), values)
            sinks = [sink.write(time, value) for sink, value in zip(sinks, values, strict=True)]
            state = keep_finished(was_over, state, following)
            kept = kept if changed is None else changed
            return time + 1, math.logical_or(was_over, is_over), inputs, sinks, state, kept

        *_, sinks, state, kept = while_loop(
            lambda _, over, *rest: math.logical_not(reductions.reduce_all(over)),
            body,
            (start, finished, inputs, sinks, state, 0 if own is None else own),
            parallel_iterations=parallel_iterations or 32,
        )
        return nest.pack_sequence_as(structure, sinks), state, None if own is None else kept


def _reversed(x: Operand, lengths: Operand, time_axis: int) -> Tensor:
    if lengths is None:
        return apply("ReverseV2", x, [time_axis])
    return apply("ReverseSequence", x, lengths, seq_dim=time_axis, batch_dim=1 - time_axis)


def bidirectional_dynamic_rnn(
    cell_fw: Any,
    cell_bw: Any,
    inputs: Any,
    sequence_length: Operand = None,
    initial_state_fw: Any = None,
    initial_state_bw: Any = None,
    dtype: Any = None,
    parallel_iterations: int | None = None,
    swap_memory: bool = False,
    time_major: bool = False,
    scope: Any = None,
) -> tuple[tuple[Any, Any], tuple[Any, Any]]:
    """The outputs of both directions, each in the order of the inputs, and their last states."""

    def run(cell: Any, series: Any, state: Any, opened: Any) -> tuple[Any, Any]:
        options = (dtype, parallel_iterations, swap_memory, time_major, opened)
        return dynamic_rnn(cell, series, sequence_length, state, *options)

    def reverse(series: Any) -> Any:
        axis = 0 if time_major else 1
        return nest.map_structure(lambda x: _reversed(x, sequence_length, axis), series)

    with variable_scope(scope or "bidirectional_rnn"):
        with variable_scope("fw") as opened:
            forward, state_fw = run(cell_fw, inputs, initial_state_fw, opened)
        with variable_scope("bw") as opened:
            backward, state_bw = run(cell_bw, reverse(inputs), initial_state_bw, opened)
    return (forward, reverse(backward)), (state_fw, state_bw)


def _reversed_list(steps: Sequence[Any], lengths: Operand) -> list[Any]:
    if lengths is None:
        return list(reversed(steps))
    columns = [
        arrays.unstack(_reversed(arrays.stack(list(column)), lengths, 0))
        for column in zip(*map(nest.flatten, steps))
    ]
    return [nest.pack_sequence_as(step, leaves) for step, leaves in zip(steps, zip(*columns))]


def static_bidirectional_rnn(
    cell_fw: Any,
    cell_bw: Any,
    inputs: Sequence[Any],
    initial_state_fw: Any = None,
    initial_state_bw: Any = None,
    dtype: Any = None,
    sequence_length: Operand = None,
    scope: Any = None,
) -> tuple[list[Any], Any, Any]:
    """For each input the outputs of both directions, joined; then their last states."""
    with variable_scope(scope or "bidirectional_rnn"):
        with variable_scope("fw") as opened:
            forward, state_fw = static_rnn(
                cell_fw, inputs, initial_state_fw, dtype, sequence_length, opened
            )
        with variable_scope("bw") as opened:
            turned = _reversed_list(inputs, sequence_length)
            backward, state_bw = static_rnn(
                cell_bw, turned, initial_state_bw, dtype, sequence_length, opened
            )
    backward = _reversed_list(backward, sequence_length)
    joined = nest.map_structure(lambda *pair: arrays.concat(list(pair), -1), forward, backward)
    return joined, state_fw, state_bw


def _stacked(
    layer: Callable[..., tuple[Any, Any, Any]],
    cells: tuple[Sequence[Any], Sequence[Any]],
    states: tuple[Sequence[Any] | None, Sequence[Any] | None],
    inputs: Any,
    scope: Any,
) -> tuple[Any, tuple[Any, ...], tuple[Any, ...]]:
    depth = len(cells[0])
    starts = [given or [None] * depth for given in states]
    if not depth or any(len(each) != depth for each in (cells[1], *starts)):
        raise ValueError("Both directions need the same number of cells and of initial states.")
    ends = []
    with variable_scope(scope or "stack_bidirectional_rnn"):
        for level, parts in enumerate(zip(*cells, *starts)):
            with variable_scope(f"cell_{level}"):
                inputs, *end = layer(inputs, *parts)
            ends.append(end)
    states_fw, states_bw = zip(*ends)
    return inputs, states_fw, states_bw


def stack_bidirectional_rnn(
    cells_fw: Sequence[Any],
    cells_bw: Sequence[Any],
    inputs: Sequence[Any],
    initial_states_fw: Sequence[Any] | None = None,
    initial_states_bw: Sequence[Any] | None = None,
    dtype: Any = None,
    sequence_length: Operand = None,
    scope: Any = None,
) -> tuple[Any, Any, Any]:
    """Bidirectional layers, each fed the joined outputs of the one before."""

    def layer(below: Any, fw: Any, bw: Any, state_fw: Any, state_bw: Any) -> tuple[Any, Any, Any]:
        options = (dtype, sequence_length, get_variable_scope())
        return static_bidirectional_rnn(fw, bw, below, state_fw, state_bw, *options)

    states = (initial_states_fw, initial_states_bw)
    return _stacked(layer, (cells_fw, cells_bw), states, inputs, scope)


def stack_bidirectional_dynamic_rnn(
    cells_fw: Sequence[Any],
    cells_bw: Sequence[Any],
    inputs: Any,
    initial_states_fw: Sequence[Any] | None = None,
    initial_states_bw: Sequence[Any] | None = None,
    dtype: Any = None,
    sequence_length: Operand = None,
    parallel_iterations: int | None = None,
    time_major: bool = False,
    scope: Any = None,
    swap_memory: bool = False,
) -> tuple[Any, Any, Any]:
    """As `stack_bidirectional_rnn`, with a loop in each layer."""

    def layer(below: Any, fw: Any, bw: Any, state_fw: Any, state_bw: Any) -> tuple[Any, Any, Any]:
        options = (dtype, parallel_iterations, swap_memory, time_major)
        outputs, ends = bidirectional_dynamic_rnn(
            fw, bw, below, sequence_length, state_fw, state_bw, *options
        )
        return arrays.concat(list(outputs), 2), *ends

    states = (initial_states_fw, initial_states_bw)
    return _stacked(layer, (cells_fw, cells_bw), states, inputs, scope)
