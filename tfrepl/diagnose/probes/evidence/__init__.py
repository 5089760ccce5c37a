"""What the probes work from.

sampling    which runs are recorded, and the `@probe` decorator
sample      the values of one run, and the way that they flowed
lab         experiments: what a run would have given with other values
training    each optimizer's loss, weights and readings so far
losses      where a loss compares a prediction with a target, and its terms
"""
