"""From text to an interpolated modified Kneser-Ney model.

`trainer` takes it through `preparation` into a `corpus`. `estimation` divides that into `parts`, for `counting` and
`smoothing`.
"""
