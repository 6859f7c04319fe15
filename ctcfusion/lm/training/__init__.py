"""From text to an interpolated modified Kneser-Ney model.

`trainer` takes it through `preparation`, `corpus`, `parts`, `counting` and `smoothing`, in that order.
"""
