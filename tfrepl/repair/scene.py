"""What is known where a program has failed, for those who propose edits."""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from engine.core import provenance
from engine.core.faults import FeedShapeMismatch
from engine.core.operation import Tensor, TensorLike
from engine.core.shapes import Shape
from tfrepl.analysis import op_kinds
from tfrepl.diagnose.diagnosis import Diagnosis
from tfrepl.diagnose.provenance import arguments
from tfrepl.diagnose.provenance.inquiry import Inquiry
from tfrepl.diagnose.provenance.leads import Aspect, Want
from tfrepl.diagnose.provenance.twin import Change
from tfrepl.diagnose.provenance.values import UNKNOWN, Values, attribute_of
from tfrepl.source import frames
from tfrepl.source.edits import Splice
from tfrepl.source.uses import Use

_ELSEWHERE_IN_STATEMENT = 0.5
_LONG_CALL = 25  # Nodes.


class Proposal(NamedTuple):
    """An edit. `weight` says how often people err in the way that it undoes."""

    splices: Sequence[Splice]
    weight: float
    description: str
    file: str = ""  # If it is not that of the place.


@dataclass
class Place:
    """A statement that may hold the mistake. Of a block, only the heading is meant."""

    statement: Use
    weight: float = 0.0
    focus: dict[Any, float] = field(default_factory=dict)  # Its expressions that are suspects.
    wants: list[Want] = field(default_factory=list)

    def expressions(self) -> Iterator[tuple[Use, float]]:
        """Each expression in it, with how suspect it is."""
        rest = self.weight * _ELSEWHERE_IN_STATEMENT if self.focus else self.weight
        pending = [(self.statement.node, max(rest, self.focus.get(self.statement.node, 0.0)))]
        for node, weight in pending:
            for child in ast.iter_child_nodes(node):
                if not isinstance(child, ast.stmt | ast.JoinedStr | ast.ExceptHandler):
                    pending.append((child, max(weight, self.focus.get(child, 0.0))))
            if isinstance(node, ast.expr):
                # What holds a suspect may have the wrong form, or the wrong order.
                held = (self.focus.get(each, 0.0) for each in ast.iter_child_nodes(node))
                yield self.statement.at(node), max(weight, 0.8 * max(held, default=0.0))

    def wanted(self, *aspects: Aspect) -> list[Want]:
        return [each for each in self.wants if each.aspect in aspects and each.wanted is not None]


class Scene:
    """`values` also knows the last locals of the calls that have ended."""

    def __init__(self, inquiry: Inquiry, values: Values, diagnosis: Diagnosis) -> None:
        self.inquiry, self.values, self.diagnosis = inquiry, values, diagnosis
        self.context, self.definitions = inquiry.context, inquiry.definitions
        self.code = diagnosis.code
        self._reads = functools.cache(self._find_reads)
        self._named = functools.cache(self._find_named)
        leads = {lead: None for e in diagnosis.suspects if e.lead for lead in e.lead.path()}
        self.conflict = list(dict.fromkeys(lead.want for lead in leads if lead.parent is None))
        self._asked: dict[object, list[Want]] = {}
        for lead in leads:
            subject = lead.subject
            key = subject.node if isinstance(subject, Use) else subject
            self._asked.setdefault(key, []).extend([lead.want] * (not lead.want.keys))

    def value(self, use: Use) -> Any:
        """As provenance knows it, or else as it was in the latest call."""
        value = self.inquiry.values.of(use)
        return self.values.of(use) if value is UNKNOWN else value

    def asked_of(self, use: Use) -> list[Want]:
        """What provenance asked about this very value. Nothing, if it is on neither side's path."""
        value = self.value(use)
        tensors = _forms_of(value) if isinstance(value, TensorLike) else ()
        return [want for key in (use.node, *tensors) for want in self._asked.get(key, ())]

    def would_fit(self, use: Use, other: Any) -> bool | None:
        """Whether all shapes would fit with another tensor here. None if the twin cannot tell."""
        value, inquiry = self.value(use), self.inquiry
        if not (inquiry.failed and isinstance(value, TensorLike) and isinstance(other, TensorLike)):
            return None
        changes = {}
        for tensor in _forms_of(value):
            for op in (*tensor.consumers(), *[inquiry.failed] * (tensor in inquiry.failed.inputs)):
                call = inquiry.calls.that_made(op)
                if call and any(
                    each.statement is use.statement for each in (call, *call.callers())
                ):
                    if len(inquiry.calls.made_by(call)) > _LONG_CALL:
                        return None  # It has built itself around the static shape.
                    places = [at for at, each in enumerate(op.inputs) if each is tensor]
                    changes[op] = Change(dict.fromkeys(places, other.as_graph_element()))
        return inquiry.twin.what_if(changes).fits if changes and inquiry.twin.is_fresh else None

    def named_values(self, use: Use) -> list[tuple[str, Any]]:
        """The names in scope at `use`, and the fields of their objects that the file reads."""
        return self._named(use.at(use.statement))

    def _find_named(self, use: Use) -> list[tuple[str, Any]]:
        found = dict(self.values.visible(use))
        for key in (each for each in use.module.reads.keys() | use.module.bound if each[0] == "."):
            for node in (*use.module.reads.get(key, ()), *use.module.bound.get(key, ())):
                owner = found.get(name := getattr(node.value, "id", ""), UNKNOWN)
                if owner is not UNKNOWN and not _is_library(owner) and name + key not in found:
                    found[name + key] = attribute_of(owner, key[1:])
        return sorted(found.items(), key=lambda each: each[0])

    def names(self, use: Use, fits: Callable[[Any], bool]) -> list[str]:
        return [name for name, value in self.named_values(use) if fits(value)]

    def sessions(self, use: Use) -> list[str]:
        return self.names(use, lambda value: "Session" in type(value).__name__)

    def is_module(self, use: Use) -> bool:
        return isinstance(self.value(use), ModuleType)

    def is_symbolic(self, use: Use) -> bool:
        return isinstance(self.value(use), TensorLike) or arguments.is_symbolic(self.inquiry, use)

    def readers(self, target: Use) -> list[Use]:
        is_named = isinstance(target.node, ast.Name | ast.Attribute | ast.arg)
        return self.definitions.readers(target) if is_named else []

    def later_reads(self, use: Use) -> list[Use]:
        """The reads of this name's value, from this statement on."""
        readers = (
            e for each in self.definitions.of_name(use)[:1] for e in self.readers(each.target)
        )
        return [each for each in readers if each.node.lineno >= use.statement.lineno]

    def is_unread(self, use: Use, word: str) -> bool:
        """Whether a name, an attribute given as `.name` or a quoted key is defined and not read."""
        return self._reads(use.at(use.statement), word) == []

    def is_last_read(self, use: Use, word: str) -> bool:
        reads = self._reads(use.at(use.statement), word) or []
        return bool(reads) and all(each.statement is use.statement for each in reads)

    def _find_reads(self, use: Use, word: str) -> list[Use] | None:
        project = self.definitions.project
        if word.isidentifier():
            targets = [each.target for each in self.definitions.of_name(use, word)[:1]]
            if (
                not targets
                or word[0] == "_"
                or isinstance(self.values.visible(use).get(word), ModuleType)
            ):
                return None
            target = targets[0]
            return self.readers(target) if not hasattr(target.node, "body") else project.reads(word)
        if word[0] not in "'\"" and "[" not in word:
            key = "." + word.rpartition(".")[2]
            is_defined = project.stores(key) or self.definitions.of_option(key[1:])
            return project.reads(key) if is_defined else None
        text = word.rstrip("]").rpartition("[")[2][1:-1]
        written = [use.at(e) for e in use.module.parents if getattr(e, "value", None) == text]
        is_key = any(isinstance(each.parent, ast.Dict) for each in written)
        return (
            [each for each in written if isinstance(each.parent, ast.Subscript)] if is_key else None
        )

    def undefined(self, use: Use) -> list[str]:
        """The names that are read after `use`, and that nothing defines."""
        known = self.values.scope_of(use).keys() | use.module.bound.keys()
        reads = use.module.reads.items()
        return [name for name, _ in reads if name[0] != "." and name not in known]

    def line_of_failure(self, use: Use) -> int | None:
        """The line, in the function that `use` is in, under which the program failed."""
        here = self.inquiry.here
        calls = (here, *here.callers()) if here else ()
        return next((each.statement.lineno for each in calls if each.scope is use.scope), None)

    @property
    def is_built_again(self) -> bool:
        """Whether a variable is asked for by the line that made it, and not by a copy of that."""
        made = [frames.own_site(op.origin) for op in self.diagnosis.nodes[:1]]
        return made == [self.context.site]

    @functools.cached_property
    def sizes_named(self) -> list[int]:
        """The sizes that the error's own message has."""
        sizes = re.findall(r"(?<![\w.])\d{1,7}(?![\w.])", self.diagnosis.raised)
        return [each for each in dict.fromkeys(map(int, sizes)) if each > 1][:6]

    @functools.cached_property
    def lacking_axes(self) -> int:
        """How many axes a feed lacks. Negative if it has too many."""
        fault = self.context.failure.fault
        is_feed = isinstance(fault, FeedShapeMismatch)
        return (fault.tensor.rank or 0) - fault.value.ndim if is_feed else 0  # type: ignore[union-attr]

    def shapes_needed(self, shape: Shape) -> list[list[int]]:
        """Targets for a reshape: the shapes of the other operands, or of the fed tensor."""
        fault = self.context.failure.fault
        others: list[Shape] = list(getattr(fault, "shapes", ()))
        if isinstance(fault, FeedShapeMismatch):
            others = [fault.tensor.sizes]
        elif (
            self.inquiry.failed is not None and self.inquiry.failed.type in op_kinds.MATRIX_PRODUCTS
        ):
            others = [(None, *(others[1] or ())[:1])]
        known = (each for each in others if each and each[1:] != (shape or ())[1:])
        return [[-1, *filter(None, each[1:])] for each in known if None not in each[1:]][:2]

    def alias(self, use: Use, *modules: str) -> str:
        """What a file calls a module, such as `tf`. Empty if it does not import it."""
        for name, value in self.values.scope_of(use).items():
            is_module = isinstance(value, ModuleType)
            if is_module and value.__name__.removesuffix(".compat.v1") in modules:
                return name
        return ""

    @functools.cached_property
    def is_about_shapes(self) -> float:
        """How well the failure fits a mistake in a size, an axis or a rank: from 0 to 1."""
        has_sizes = any(each.aspect is Aspect.VALUE for each in self.conflict)
        if "shape" in self.code or self.code in ("index-out-of-range", "unconvertible-feed"):
            return 1.0
        if self.code == "variable-exists" and has_sizes:
            return 1.0
        return 0.6 if self.code in ("call-refused", "op-failed", "python-error") else 0.03

    @property
    def is_about_values(self) -> bool:
        """False for a failure of the program's order, scopes or feeds, which no size explains."""
        return max(self.is_about_shapes, self.is_about_dtypes) > 0.1 or self.code == "non-finite"

    @functools.cached_property
    def is_about_dtypes(self) -> float:
        if "dtype" in self.code or self.code == "callback-output-mismatch":
            return 1.0
        mentions = any(word in self.diagnosis.raised.lower() for word in ("type", "int", "float"))
        return 0.5 if mentions and self.is_about_shapes == 0.6 else 0.02


def _is_library(value: Any) -> bool:
    is_module = isinstance(value, ModuleType)
    return is_module and not provenance.is_users_file(vars(value).get("__file__") or "<frozen ")


def _forms_of(value: TensorLike) -> list[Tensor]:
    """A tensor, or a variable and its reads."""
    tensor = value.as_graph_element()
    reads = [] if isinstance(value, Tensor) else tensor.consumers()
    return [tensor, *(op.outputs[0] for op in reads if op.type in op_kinds.READS)]


def shape_of(value: Any) -> tuple[int | None, ...] | None:
    if isinstance(value, TensorLike):
        return tuple(value.shape.sizes) if value.shape.sizes is not None else None  # type: ignore[attr-defined]
    return value.shape if isinstance(value, np.ndarray) else None


def has_dtype(value: Any) -> bool:
    """By its class, since a user's own `__getattr__` may raise anything."""
    return isinstance(value, TensorLike) or hasattr(type(value), "dtype")


def is_read(use: Use) -> bool:
    """Whether an expression is a value of its own: no target, callee or part of a dotted name."""
    parent = use.parent
    is_callee = isinstance(parent, ast.Call) and parent.func is use.node
    return not is_callee and isinstance(getattr(use.node, "ctx", ast.Load()), ast.Load)
