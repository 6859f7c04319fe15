"""pyctcdecode's beams, which are tuples. Ours are hypotheses as well."""

from typing import Any, Self

from ctcfusion.hypothesis import BatchHypothesis, Hypothesis


class _Tuple(tuple):
    """A base that comes first, so that a beam compares, sorts and turns into JSON as a tuple does."""

    def __new__(cls, *arguments: Any, **keywords: Any) -> Self:
        return cls._from_fields(vars(Hypothesis(*arguments, **keywords)))

    @classmethod
    def _from_fields(cls, fields: dict[str, Any]) -> Self:
        plain = Hypothesis._from_fields(fields)
        beam = tuple.__new__(cls, [getattr(plain, name) for name in cls._TUPLE])  # type: ignore[attr-defined]
        object.__setattr__(beam, "__dict__", fields)
        return beam

    def __reduce__(self) -> tuple:
        return type(self)._from_fields, (vars(self),)


class OutputBeam(_Tuple, Hypothesis):
    """The tuple `text, last_lm_state, text_frames, logit_score, lm_score`, with all that a `Hypothesis` has."""

    def get_mp_safe_beam(self) -> "OutputBeamMPSafe":
        """Return the beam without the language model's state."""
        return OutputBeamMPSafe._from_fields(vars(self) | {"last_lm_state": None})


class OutputBeamMPSafe(_Tuple, BatchHypothesis):
    """The tuple `text, text_frames, logit_score, lm_score`, with all that a `Hypothesis` has."""
