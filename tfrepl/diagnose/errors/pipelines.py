"""Queues that nothing fills, and inputs that have run out."""

from __future__ import annotations

import collections

from engine.core import dtypes, errors
from engine.core.faults import InputExhausted, QueueStarved, fault_of
from engine.core.keys import GraphKeys
from engine.core.operation import Operation
from engine.core.provenance import Site
from engine.runtime.session import Session
from tfrepl.analysis import op_kinds
from tfrepl.analysis.nodes import needed_ops, op_of
from tfrepl.analysis.phrases import plural
from tfrepl.debugger.history import RunRecord, history
from tfrepl.diagnose import origins
from tfrepl.diagnose.context import Context, location_of_origin
from tfrepl.diagnose.diagnosis import Diagnosis, Fix, Remedy
from tfrepl.diagnose.provenance.inquiry import Inquiry
from tfrepl.diagnose.registry import apply_rules, rule
from tfrepl.source import frames, syntax


@rule(QueueStarved)
def queue_not_started(fault: QueueStarved, context: Context) -> Diagnosis:
    queue = fault.queue
    subject = f"the queue of `{origins.maker(queue)}`"
    if fault.runners:
        summary = f"this run would wait for ever: nothing fills {subject}"
        why = "Queue runners fill it, and they have not been started. TensorFlow hangs here."
        fix = Fix(
            "Call `tf.train.start_queue_runners(sess)` before the first read, and after the "
            "whole pipeline is built.",
            remedy=Remedy(prepare=_start_runners, needs_own_session=True),
        )
    else:
        summary = f"this run would wait for ever on {subject}"
        why = "No started runner and no other thread can fill it or make room in it."
        fix = Fix("Enqueue before you dequeue, within the capacity, or add a `QueueRunner`.")
    return Diagnosis(
        "queue-not-started",
        summary,
        locations=[
            location_of_origin(queue.origin, f"makes the queue {queue.name}"),
            context.here("would wait"),
        ],
        explanation=[why],
        fixes=[fix],
        nodes=[queue],
        path=context.path_to_fetch(queue),
    )


def _start_runners(session: Session) -> None:
    for runner in session.graph.get_collection(GraphKeys.QUEUE_RUNNERS):
        runner.create_threads(session, daemon=True, start=True)


@rule(InputExhausted)
def closed_by_failure(fault: InputExhausted, context: Context) -> Diagnosis | None:
    """A runner that fails closes its queue, and the reader sees only that it is empty."""
    cause = fault.cause
    if cause is None or isinstance(fault_of(cause), InputExhausted):
        return None
    if isinstance(cause, errors.OutOfRangeError):  # An epoch limit.
        return None
    outer, context.error = context.error, cause
    try:
        diagnosis = apply_rules(cause, context)
    finally:
        context.error = outer
    if diagnosis is not None:
        diagnosis.explanation.append(
            f"A queue runner met this and closed the queue `{fault.source.name}`, which is why "
            "the error below speaks of too few elements."
        )
        for fix in diagnosis.fixes:
            fix.remedy = None  # The queue stays closed in this session.
    return diagnosis


@rule(InputExhausted)
def input_exhausted(fault: InputExhausted, context: Context) -> Diagnosis:
    op, batches = fault.source, plural(fault.delivered, "batch", "batches")
    is_iterator = op.type in op_kinds.ITERATORS
    kind = "iterator" if is_iterator else "queue"
    takers = _takers(op, fault.delivered)
    starters = [each for each in op.graph.consumers_of(op) if each.type == "MakeIterator"]
    can_restart = len(starters) == 1 and "one_shot" not in origins.maker(op)
    restart = Fix(
        "Run its initializer again at the start of each epoch.",
        remedy=Remedy(prepare=lambda session: session.run_unobserved(starters)),
    )
    unread = Inquiry(context).unread
    lost = [use for made, use in unread if made.dtype is dtypes.variant and use.callee == "repeat"]
    return Diagnosis(
        "input-exhausted",
        f"the {kind} {context.ref(op)} has run out, after {batches}",
        locations=[
            *(use.location("its result is thrown away") for use in lost),
            location_of_origin(op.origin, f"gave {batches}"),
            *(syntax.location_of(site, f"took {count:,}") for site, count in takers.most_common(4)),
            context.here("asks for one more"),
        ],
        explanation=[
            "Every run that needs it takes a new batch, so these lines share the data between them."
            if len(takers) > 1
            else "",
            "It never held a whole batch: check the files and the sizes."
            if not fault.delivered
            else "",
            "OutOfRangeError is how an input says that its data has ended.",
        ],
        fixes=[
            "Fetch together, in one run, all that belongs to one batch." if len(takers) > 1 else "",
            "Add `.repeat()` to the dataset." if is_iterator else "Raise `num_epochs`, or omit it.",
            restart if can_restart else None,
            "End the loop there, with `except tf.errors.OutOfRangeError`.",
        ],
        is_certain=bool(lost),
        nodes=[op],
    )


def _takers(source_op: Operation, delivered: int) -> collections.Counter[Site | None]:
    """The lines of the latest runs that read from the source."""
    takes: dict[object, bool] = {}

    def took(record: RunRecord) -> bool:
        if record.wanted not in takes and len(takes) < 32:
            needed = needed_ops(map(op_of, record.wanted), record.fed)
            reads = (op for op in needed if op.type in op_kinds.BATCH_READS)
            takes[record.wanted] = any(op.inputs[0].op is source_op for op in reads)
        return takes.get(record.wanted, False) and not record.error

    records = list(filter(took, reversed(history.records)))[:delivered]
    return collections.Counter(frames.own_site(record.origin) for record in reversed(records))
