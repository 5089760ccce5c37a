"""Sets of op types, by name, since the opaque nodes of a loaded graph have no declaration."""

SWITCH = frozenset({"Switch", "RefSwitch"})
SWITCH_N = "_SwitchN"  # What freezing makes of a Case. An index out of range takes the last output.
MERGE = frozenset({"Merge", "RefMerge"})
ENTER = frozenset({"Enter", "RefEnter"})
NEXT_ITERATION = frozenset({"NextIteration", "RefNextIteration"})
EXIT = frozenset({"Exit", "RefExit"})
ROUTING = SWITCH | MERGE | ENTER | NEXT_ITERATION | EXIT

# A file's Const that lists a few values of very many. It is filled in when it runs.
PADDED_CONST = "_PaddedConst"
VARIABLES = frozenset({"Variable", "VariableV2", "VarHandleOp"})
PLACEHOLDERS = frozenset({"Placeholder", "PlaceholderV2"})  # These must be fed.
ASSIGNS = frozenset({"Assign", "AssignVariableOp"})
