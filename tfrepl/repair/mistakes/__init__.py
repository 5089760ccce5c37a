"""The ways in which people err. Each function proposes the edits that would undo one kind.

None of them decides anything: a trial does. So a proposal may be bold, if its weight is honest.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable

from tfrepl.repair.mistakes import analogies, calls, forms, names, numbers, sessions, statements
from tfrepl.repair.scene import Place, Proposal, Scene
from tfrepl.source.uses import Use

IN_EXPRESSIONS: list[Callable[[Scene, Place, Use], Iterable[Proposal]]] = [
    numbers.wrong_number,
    numbers.wrong_formula,
    numbers.wrong_operator,
    names.wrong_name,
    names.wrong_string,
    calls.wrong_order,
    calls.wrong_function,
    calls.wrong_dtype,
    calls.wrong_option,
    forms.missing_conversion,
    forms.needless_step,
    forms.wrong_index,
    forms.wrong_length,
    forms.one_object_for_many,
]
IN_STATEMENTS: list[Callable[[Scene, Place], Iterable[Proposal]]] = [
    statements.result_thrown_away,
    statements.result_misused,
    statements.missing_return,
    statements.needless_statement,
    statements.misplaced_statement,
    statements.overwritten_name,
    analogies.unlike_its_siblings,
    analogies.missing_sibling,
]
IN_PROGRAM: list[Callable[[Scene], Iterable[Proposal]]] = [
    sessions.missing_feed,
    sessions.missing_setup,
    sessions.missing_reuse,
]
