"""Explains failures and silent faults by their root cause. Facts go in, a Diagnosis comes out.

    errors/     one family of rules a file, each for the Fault that an engine error carries
    silent/     faults that raise nothing, which `watcher` looks for around every run
    probes/     more of those, found by experiments on a few recorded runs
    static      findings that need no run
    codes       what each code means, for `explain CODE` and the manual

To add a rule, copy a neighbour and give its code an entry in `codes`.
"""
