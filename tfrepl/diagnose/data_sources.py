"""What lies behind a queue or an iterator, where no edge of the graph leads."""

from __future__ import annotations

from engine.core import dtypes
from engine.core.functions import called_by
from engine.core.operation import Operation, Tensor
from engine.ops.support.shape_rules import source_of
from tfrepl.analysis import op_kinds
from tfrepl.analysis.nodes import reach


def is_read(op: Operation) -> bool:
    return op.type in op_kinds.CONTAINER_READS


def dataset_stages(read: Operation) -> list[Operation]:
    """The datasets behind an iterator's read, last stage first."""
    iterator = source_of(read.inputs[0])
    starts = [op for op in iterator.graph.consumers_of(iterator) if op.type == "MakeIterator"]
    starts += [tensor.op for function in called_by(iterator) for tensor in function.body.outputs]

    def datasets(op: Operation) -> list[Operation]:
        return [tensor.op for tensor in op.inputs if tensor.dtype is dtypes.variant]

    return list(reach(starts, datasets))


def stored_for(read: Operation) -> list[Tensor]:
    """What goes into the queue, the TensorArray or the dataset that an op reads."""
    if read.type in op_kinds.ITERATOR_READS:
        sources = [op for op in dataset_stages(read) if op.type in op_kinds.DATASETS_OF_TENSORS]
        return [tensor for op in sources for tensor in op.inputs]
    holder = source_of(read.inputs[0])
    writers = holder.graph.consumers_of(holder)
    enqueued = [
        tensor for op in writers if op.type in op_kinds.ENQUEUES for tensor in op.inputs[1:]
    ]
    return enqueued + [op.inputs[2] for op in writers if op.type in op_kinds.SCATTERS]


def data_sources(op: Operation) -> list[Operation]:
    """The ops that a value comes from, through pipelines too."""
    return [tensor.op for tensor in (stored_for(op) if is_read(op) else op.inputs)]
