"""Backpropagation, and one named gradient function for each op.

    derivatives  The public functions, such as `gradients`
    backprop     The backward pass, with `reach` (what it visits) and `partials` (what it carries)
    mirror       Its conds and loops, from where `places` says that each tensor lies
    registry     Which function differentiates each op
    broadcasting What the gradients of broadcasting ops share

Each other module holds the gradient functions of some op families, and is found by itself.
"""
