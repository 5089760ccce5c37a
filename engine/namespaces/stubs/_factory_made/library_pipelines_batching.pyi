# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.core.operation import Operation, Tensor
def batch(tensors: Any, batch_size: Any, num_threads: Any = 1, capacity: Any = 32,
    enqueue_many: Any = False, shapes: Any = None, dynamic_pad: Any = False,
    allow_smaller_final_batch: Any = False, shared_name: Any = None, name: Any = None) -> Any:
    """Stack elements of `tensors`, whose shapes must be static, into batches, in order.

    A queue gathers the elements, so a run needs `start_queue_runners` first. """
def batch_join(tensors_list: Any, batch_size: Any, capacity: Any = 32, enqueue_many: Any = False,
    shapes: Any = None, dynamic_pad: Any = False, allow_smaller_final_batch: Any = False,
    shared_name: Any = None, name: Any = None) -> Any:
    """Batch as `batch` does, from several sources.

    A queue gathers the elements, so a run needs `start_queue_runners` first. """
def maybe_batch(tensors: Any, keep_input: Any, batch_size: Any, num_threads: Any = 1,
    capacity: Any = 32, enqueue_many: Any = False, shapes: Any = None, dynamic_pad: Any = False,
    allow_smaller_final_batch: Any = False, shared_name: Any = None, name: Any = None) -> Any:
    """Batch the elements for which `keep_input` holds, in order.

    A queue gathers the elements, so a run needs `start_queue_runners` first. """
def maybe_batch_join(tensors_list: Any, keep_input: Any, batch_size: Any, capacity: Any = 32,
    enqueue_many: Any = False, shapes: Any = None, dynamic_pad: Any = False,
    allow_smaller_final_batch: Any = False, shared_name: Any = None, name: Any = None) -> Any:
    """Batch as `maybe_batch` does, from several sources.

    A queue gathers the elements, so a run needs `start_queue_runners` first. """
def maybe_shuffle_batch(tensors: Any, batch_size: Any, capacity: Any, min_after_dequeue: Any,
    keep_input: Any, num_threads: Any = 1, seed: Any = None, enqueue_many: Any = False,
    shapes: Any = None, allow_smaller_final_batch: Any = False, shared_name: Any = None,
    name: Any = None) -> Any:
    """Batch the elements for which `keep_input` holds, at random.

    A queue gathers the elements, so a run needs `start_queue_runners` first. """
def maybe_shuffle_batch_join(tensors_list: Any, batch_size: Any, capacity: Any,
    min_after_dequeue: Any, keep_input: Any, seed: Any = None, enqueue_many: Any = False,
    shapes: Any = None, allow_smaller_final_batch: Any = False, shared_name: Any = None,
    name: Any = None) -> Any:
    """Batch as `maybe_shuffle_batch` does, from several sources.

    A queue gathers the elements, so a run needs `start_queue_runners` first. """
def shuffle_batch(tensors: Any, batch_size: Any, capacity: Any, min_after_dequeue: Any,
    num_threads: Any = 1, seed: Any = None, enqueue_many: Any = False, shapes: Any = None,
    allow_smaller_final_batch: Any = False, shared_name: Any = None, name: Any = None) -> Any:
    """Draw batches at random from a pool of at least `min_after_dequeue` elements.

    A queue gathers the elements, so a run needs `start_queue_runners` first. """
def shuffle_batch_join(tensors_list: Any, batch_size: Any, capacity: Any, min_after_dequeue: Any,
    seed: Any = None, enqueue_many: Any = False, shapes: Any = None,
    allow_smaller_final_batch: Any = False, shared_name: Any = None, name: Any = None) -> Any:
    """Batch as `shuffle_batch` does, from several sources.

    A queue gathers the elements, so a run needs `start_queue_runners` first. """
