"""Do features and labels belong together, and do the batches cover the data?"""

from __future__ import annotations

import itertools
import re
import weakref

import numpy as np

from engine.core.keys import GraphKeys
from engine.core.operation import Operation, Tensor
from engine.core.values import Array
from engine.runtime.session import Run
from tfrepl.analysis import op_kinds
from tfrepl.diagnose import data_sources, engine_calls
from tfrepl.diagnose.context import Context
from tfrepl.diagnose.diagnosis import Diagnosis
from tfrepl.diagnose.probes.evidence import losses
from tfrepl.diagnose.probes.evidence.losses import Comparison, Kind
from tfrepl.diagnose.probes.evidence.sample import Sample
from tfrepl.diagnose.probes.evidence.sampling import probe, step_probe
from tfrepl.diagnose.probes.evidence.training import Objective, Training
from tfrepl.diagnose.silent import blame
from tfrepl.diagnose.silent.blame import warning
from tfrepl.diagnose.silent.registry import Findings, Look, PlanWatch, each_run, kept

_WATCHED_STEPS = 64
_MAX_ROWS = 128  # Of each batch.
_MAX_WIDTH = 1024  # Of a row, this many values tell it from the others.
_REPEATS = 8
_SHUFFLES = op_kinds.OpKind("*Shuffle*")
_HELD_OUT = re.compile(r"test(ing)?|valid(ation)?|dev|^te(?=[XY]$)", re.IGNORECASE)


class _Pair:
    """The batches of features and labels that a loss has been fed."""

    def __init__(self, inputs: list[Tensor], labels: Tensor, is_classes: bool) -> None:
        self.features, *self.other_inputs = inputs
        self.labels, self.is_classes = labels, is_classes
        self._is_ambiguous = False  # Whether the data itself has two labels for one example.
        self.steps = 0
        self._first: list[tuple[Array, Array]] | None = []  # Rows and classes, until judged.
        self.is_reported = False
        self._label_of: dict[int, int] = {}  # Both as hashes of rows.
        self._labels: set[int] = set()
        self._again = self._changed = 0
        self._pure: list[int] = []  # For each batch of one class, that class.
        self._same_labels = self._same_slices = 0
        self._previous: tuple[Array, Array, weakref.ref[Array] | None] | None = None

    def take_in(self, x: Array, y: Array, others: list[Array], given: object) -> str:
        """What is wrong with the batches so far: a key of `_FAULTS`, or nothing."""
        self.steps += 1
        rows, labels = list(map(hash, zip(*map(_hashes, (x, *others))))), _hashes(y)
        self._is_ambiguous |= len(set(zip(rows, labels))) > len(set(rows))
        self._count_changes(x, rows, labels)
        if self.is_classes and len(y) >= _REPEATS and len(set(labels)) == 1 and len(set(rows)) > 1:
            self._pure.append(labels[0])
        if self._previous is not None:
            old_x, _, old_given = self._previous
            is_same_x = np.array_equal(old_x, x)
            self._same_labels += self.are_stale(x, y)
            is_cut_anew = old_given is None or old_given() is not given
            self._same_slices += is_same_x and is_cut_anew and _is_small_part(given)
        self._previous = x, y, weakref.ref(given) if isinstance(given, np.ndarray) else None
        share = 0.35 if self.is_classes else 0.7
        is_second_pass = self._again >= max(2 * _REPEATS, len(self._label_of) / 4)
        if is_second_pass and self._changed > share * self._again and not self._is_ambiguous:
            return "shuffled"
        if self.steps < _REPEATS:
            return ""
        if self._same_labels == self.steps - 1:
            return "stale"
        if self._same_slices == self.steps - 1:
            return "same"
        # A rare class may be missing from many batches, but not from a whole pass.
        is_always = len(self._pure) == self.steps and self._again >= len(self._label_of) > 0
        # A GAN's generator is always told that its examples should pass as real.
        is_always &= len(self.labels.graph.get_collection(GraphKeys.TRAIN_OP)) == 1
        is_sorted = len(set(self._pure)) > 1 or is_always
        return "sorted" if len(self._pure) >= 0.8 * self.steps and is_sorted else ""

    def _count_changes(self, x: Array, rows: list[int], labels: list[int]) -> None:
        # Short rows of whole numbers, such as one word or one state, come with many labels.
        is_measured = x.dtype.kind == "f" and bool(np.any(x[:8] != np.round(x[:8])))
        is_long = x[0].size >= 8 and np.count_nonzero(x[0]) > 2 and len(set(rows)) > len(rows) / 2
        if not (is_long or (is_measured and x[0].size > 1)):
            return
        for row, label in zip(rows, labels):
            if row in self._label_of:
                self._again += 1
                is_anothers = self.is_classes or label in self._labels
                self._changed += self._label_of[row] != label and is_anothers
        self._label_of.update(zip(rows, labels))
        self._labels.update(labels)

    def seem_unrelated(self, x: Array, y: Array) -> bool:
        """True once, if the first examples' classes explain them no better than random ones do."""
        # Ids say nothing by their size, and are often looked up on a way that cannot be traced.
        if self._first is None or not self.is_classes or x.dtype.kind != "f":
            return False
        ids = y.argmax(-1) if y.ndim == 2 and _is_one_hot(y) else y
        rows = x[:_MAX_ROWS].reshape(min(len(x), _MAX_ROWS), -1)
        rows = rows[:, :: 1 + rows.shape[1] // _MAX_WIDTH].astype(np.float32)
        if ids.size != len(x) or any(each.shape[1] != rows.shape[1] for each, _ in self._first):
            self._first = None
            return False
        self._first.append((rows, ids.ravel()[:_MAX_ROWS].copy()))
        if sum(len(each) for each, _ in self._first) < _MAX_ROWS:
            return False
        (rows, ids), self._first = map(np.concatenate, zip(*self._first)), None
        once = list({row.tobytes(): at for at, row in enumerate(rows)}.values())
        rows, ids = rows[once] - rows[once].mean(0), ids[once]
        likeness, random = rows @ rows.T, np.random.default_rng(0)
        orders = [ids, *(random.permutation(ids) for _ in range(20))]
        real, *chance = (likeness[each[:, None] == each].sum() for each in orders)
        return bool(len(ids) >= 4 * _REPEATS and real < np.mean(chance) + 3 * np.std(chance))

    def are_stale(self, x: Array, y: Array) -> bool:
        """Whether other examples have come with the very labels of the batch before."""
        if self._previous is None or len(y) < _REPEATS or not np.array_equal(self._previous[1], y):
            return False
        labels, old = _hashes(y), self._previous[0]
        periods = (n for n in range(1, len(labels) // 2 + 1) if labels[n:] == labels[:-n])
        runs = 1 + sum(a != b for a, b in itertools.pairwise(labels))
        if any(periods) or runs <= len(set(labels)) < len(labels) or old.shape != x.shape:
            return False  # The batches are laid out by class.
        first, second = (each.reshape(len(each), -1).astype(float) for each in (old, x))
        first, second = first - first.mean(0), second - second.mean(0)
        likeness = np.vdot(first, second) / (np.linalg.norm(first) * np.linalg.norm(second) or 1)
        return bool(abs(likeness) < 0.3) and not np.array_equal(old, x)  # No noisy copy.

    @property
    def has_new_labels_each_step(self) -> bool:
        return self.steps > 1 and not self._same_labels and len(self._labels) > 1


def _hashes(array: Array) -> list[int]:
    rows = array[:_MAX_ROWS].reshape(min(len(array), _MAX_ROWS), -1)
    return [hash(row.tobytes()) for row in rows[:, :: 1 + rows.shape[1] // _MAX_WIDTH]]


def _is_small_part(given: object) -> bool:
    base = getattr(given, "base", None)
    if not isinstance(given, np.ndarray) or not isinstance(base, np.ndarray):
        return False
    return bool(given.flags.c_contiguous and len(given) > 1 and base.nbytes >= 3 * given.nbytes)


class _Pairs:
    def __init__(self) -> None:
        self.pair: _Pair | None = None
        self.from_zeros: dict[Objective, list[int]] = {}  # The steps that dropped a state.


def _sides(sample: Sample, pair: Comparison) -> tuple[Tensor, Tensor] | None:
    features, labels = sample.inputs_of(pair.prediction), sample.inputs_of(pair.target)
    return (features[0], labels[0]) if features and len(labels) == 1 else None


@step_probe
def features_and_labels(sample: Sample, objective: Objective) -> Findings:
    pairs = losses.comparisons(sample, objective)
    if objective.steps != 1 or not pairs or (sides := _sides(sample, pairs[0])) is None:
        return
    (features, labels), loss = sides, pairs[0]
    x, y = sample.numbers(features), sample.numbers(labels)
    if x is None or y is None or features is labels:
        return
    is_classes = loss.kind is not Kind.DIFFERENCE and bool(np.all(y == np.round(y)))
    inputs = sample.inputs_of(loss.prediction)
    if leak := _leak(sample, inputs, y, is_classes):
        yield target_is_input(sample.context, *leak, labels)
    reads = {each.op for each in sides if each.op.type in op_kinds.BATCH_READS}
    if len(reads) == 2 and sample.fed.keys().isdisjoint(sides):
        yield _read_apart(sample.context, features.op, labels.op, loss.op)
    # In reinforcement learning the labels are actions, and a reward weighs each.
    is_weighed = not losses.is_unweighed(sample, objective, loss)
    state = kept(sample.graph, _Pairs)
    if sample.fed.keys() >= set(sides) and len(x) == len(y) and not is_weighed:
        fed = [t for t in inputs if t in sample.fed and sample.shape(t)[0] == len(x)]
        state.pair = state.pair or _Pair(fed, labels, is_classes)


def _leak(
    sample: Sample, inputs: list[Tensor], y: Array, is_classes: bool
) -> tuple[Tensor, str] | None:
    """An input that holds the targets, and which of its columns does."""
    ids = y.argmax(-1) if is_classes and y.ndim > 1 and _is_one_hot(y) else y
    if ids.size < 2 * _REPEATS or ids.min() == ids.max():
        return None
    for tensor in inputs:
        x = sample.numbers(tensor)
        if x is not None and x.ndim == 3 and _is_one_hot(x):
            x = x.argmax(-1)
        if x is None or _is_one_hot(x):
            continue  # A generator is told the class on purpose.
        if len(x) == ids.size == len(ids) and x.size > len(x):
            columns = np.flatnonzero(np.all(x.reshape(len(x), -1) == ids.reshape(-1, 1), axis=0))
            if len(columns) and (len(np.unique(ids)) > 2 or len(x) >= 8 * _REPEATS):
                return tensor, f"column {columns[0]}"
    return None


def _is_one_hot(array: Array) -> bool:
    return array.shape[-1] > 1 and bool(np.all(array.sum(-1) == 1) and np.all(array.max(-1) == 1))


def target_is_input(
    context: Context, features: Tensor, part: str, labels: Tensor, *first: blame.Place
) -> Diagnosis:
    how = "" if features is labels else f", as {part} of {context.ref(features)}"
    found = blame.apart(*(blame.behind(context, each, 10) for each in (features, labels)))
    return warning(
        "target-is-input",
        f"the targets in {context.ref(labels)} are also given to the model{how}",
        locations=[
            *first,
            *[place for pair in itertools.zip_longest(*found) for place in pair if place][:5],
            blame.fed_at(context, labels, "the targets"),
        ],
        explanation=["The model learns to copy its input. Its loss falls fast, and means nothing."],
        fixes=["Leave the targets out of the inputs. For a sequence, shift them by one step."],
        nodes=[labels.op, features.op],
    )


def _read_apart(
    context: Context, first: Operation, second: Operation, loss: Operation
) -> Diagnosis | None:
    def shuffles(read: Operation) -> list[Operation]:
        holder = read.inputs[0].op
        stages = (
            data_sources.dataset_stages(read) if read.type in op_kinds.ITERATOR_READS else [holder]
        )
        return [op for op in stages if op.type in _SHUFFLES]

    is_one_source = first.inputs[0] is second.inputs[0]
    orders = [[_seeds(op) for op in shuffles(read)] for read in (first, second)]
    if not is_one_source and orders[0] == orders[1] and all(map(any, orders[0])):
        return None
    why = "Each read takes a batch of its own." if is_one_source else "Each is shuffled by itself."
    return warning(
        "mismatched-batch",
        "the features and the labels come from separate reads, so they do not belong together",
        locations=[
            context.made(second, "reads the labels"),
            context.made(first, "reads the features"),
            *blame.made(context, loss, "sets them against each other"),
            *map(context.caller, (second, first)),
            *(context.made(op, "shuffles") for read in (first, second) for op in shuffles(read)),
        ],
        explanation=[why],
        fixes=["Put both through one pipeline, and take both from one read of it."],
        nodes=[second, first],
    )


def _seeds(shuffle: Operation) -> tuple[object, ...]:
    given = [t.op.attrs["value"].item() for t in shuffle.inputs[2:4] if t.op.type == "Const"]
    return tuple(given) or (shuffle.attrs.get("seed"), shuffle.attrs.get("seed2"))


_FAULTS = {
    "shuffled": (
        "mismatched-batch",
        "the same examples in {x} come with other labels in {y} from one batch to another",
        "One of the two is shuffled or sliced without the other.",
        "Index both with the same permutation and the same range.",
    ),
    "stale": (
        "mismatched-batch",
        "{y} is fed the labels of the batch before, while {x} gets new examples",
        "The labels are left over from another batch.",
        "Take features and labels from the same draw.",
    ),
    "same": (
        "skewed-batches",
        "every step feeds {x} the same slice of a larger array",
        "The rest of the data is never trained on.",
        "Move the slice along in each step.",
    ),
    "sorted": (
        "skewed-batches",
        "the batches fed to {y} each hold a single class",
        "The model learns to give the latest batch's class for everything.",
        "Shuffle the examples before cutting them into batches, and check how labels are made.",
    ),
}


def _shuffled_alone(context: Context, pair: _Pair) -> Diagnosis | None:
    """Hard data looks unrelated to its labels too, so the source must show the cause."""
    ours, our_scopes = blame.draws_behind(context, pair.labels)
    theirs, their_scopes = blame.draws_behind(context, pair.features)
    lone = [use for node, use in (theirs | ours).items() if (node in ours) != (node in theirs)]
    lone = [use for use in lone if use.scope in our_scopes & their_scopes]
    # Two permutations may have one seed.
    if sum(use.callee == "permutation" for use in lone) > 1 or not lone:
        return None
    labels = blame.behind(context, pair.labels, 12)
    near = sorted(
        filter(None, labels),
        key=lambda e: (e.file != lone[0].file, abs(e.line - lone[0].node.lineno)),
    )
    return warning(
        "mismatched-batch",
        f"{context.ref(pair.features)} and {context.ref(pair.labels)} are not in the same order",
        locations=[*(use.location("shuffles one side only") for use in lone[::-1]), *near[:3]],
        explanation=["Examples with the same label are no more alike than any others."],
        fixes=["Index both with the same permutation."],
        nodes=[pair.labels.op, pair.features.op],
    )


@each_run
def fed_batches(watch: PlanWatch, first: Run) -> Look | None:
    state, effects = kept(watch.graph, _Pairs), watch.effects
    places = {tensor: at for at, tensor in enumerate(first.plan.fed)}

    def look(run: Run, values: list[Array]) -> Findings | None:
        pair = state.pair
        if pair is None or pair.is_reported or pair.steps >= _WATCHED_STEPS:
            return None
        if pair.features not in places or pair.labels not in places:
            return None
        x, y = run.feeds[places[pair.features]], run.feeds[places[pair.labels]]
        if not x.ndim or not y.ndim or not len(x) == len(y) > 0 or not x.size or not y.size:
            return None
        if effects.trained:
            if pair.seem_unrelated(x, y) and (lone := _shuffled_alone(watch.context(run), pair)):
                pair.is_reported = True
                return [lone]
            others = [run.feeds[places[each]] for each in pair.other_inputs if each in places]
            others = [each for each in others if each.shape[:1] == x.shape[:1] and each.size]
            fault = pair.take_in(x, y, others, run.given[pair.features])
        else:
            fault = "stale" if pair.has_new_labels_each_step and pair.are_stale(x, y) else ""
        if not fault:
            return None
        pair.is_reported = True
        context, (code, summary, why, advice) = watch.context(run), _FAULTS[fault]
        sides = (pair.features, pair.labels) if fault == "same" else (pair.labels, pair.features)
        found = [blame.behind(context, side, 3) for side in sides]
        picks = [blame.indices_behind(context, side) for side in sides]
        if fault in ("shuffled", "stale"):  # An index that both sides take is not the cause.
            picks = [[place for own in blame.apart(*picks) for place in own]]
        return [
            warning(
                code,
                summary.format(x=context.ref(pair.features), y=context.ref(pair.labels)),
                locations=[*found[0], *picks[0][:2], *found[1], context.here()],
                explanation=[why],
                fixes=[advice],
                nodes=[side.op for side in sides],
            )
        ]

    return look if len(places) > 1 and not effects.sets_up else None


@probe
def training_on_held_out_data(sample: Sample) -> Findings:
    """Only the user's own name for an array says that it is held out."""
    objectives = Training.of(sample.graph).objectives_in(sample.watch.effects)
    if not objectives or not sample.is_first_here:
        return
    fed = (
        [t for t in sample.inputs_of(objectives[0].losses[0]) if t in sample.fed]
        if objectives[0].losses
        else []
    )
    context = sample.context
    read = blame.names_read(context) if fed else set()
    # `valid_moves` is not held out. A name is, if another has "train" in that place.
    twins = {name for name in read if _HELD_OUT.search(name) and _for_training(name) & read}
    names = blame.names_fed(context, fed[0]) if twins else []
    held_out = next((use for use in names if twins.intersection(use.text.split("."))), None)
    if held_out is not None and not any("train" in use.text.lower() for use in names):
        yield warning(
            "trained-on-test-data",
            f"this run takes a training step on `{held_out.text}`",
            locations=[
                blame.fetched_at(context, "fetches the training op"),
                held_out.location("held-out data"),
            ],
            explanation=["The model learns those examples, so its score on them means nothing."],
            fixes=["Leave the training op out of a run that evaluates, and train on other data."],
            nodes=[objectives[0].update],
        )


def _for_training(name: str) -> set[str]:
    return {_HELD_OUT.sub(word, name) for word in ("train", "Train", "training", "tr")}


@step_probe
def state_is_carried(sample: Sample, objective: Objective) -> Findings:
    """A loop that makes an RNN's first state and fetches its last may mean to carry it over."""
    if objective.steps not in (2, 4, 8):
        return ()
    used = sample.upstream(objective.losses)
    starts = [
        t
        for op in used
        for t in op.inputs
        if len(sample.shape(t)) == 2
        and t not in sample.learned
        and engine_calls.by_zero_state(t.op.origin)
    ]
    shapes = {sample.shape(tensor) for tensor in starts}
    finals = [t for t in sample.fetched if t in sample.learned and sample.shape(t) in shapes]
    finals = [t for t in finals if sample.maker(t, op_kinds.READS) in _STATES]
    idle = kept(sample.graph, _Pairs).from_zeros.setdefault(objective, [])
    if finals and not any(np.any(sample.value(tensor)) for tensor in starts):
        idle.append(objective.steps)
    if len(idle) == 3 and finals:
        remark = (
            f"Each step fetches the RNN's final state, {sample.context.ref(finals[0])}, and the "
            "next starts from zeros all the same."
        )
        objective.remarks[remark] = None
    return ()


_STATES = ("Exit", "Add", "AddV2", "Mul", "Tanh", "Select")
