"""Find silent faults by looking inside a few runs, and by experiments on copies of them.

`evidence` records the runs and reads them. Every other module asks one question.
"""
