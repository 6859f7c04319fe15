"""The weight of a hotword for which the user gives none."""

from ctcfusion.jit import shared


@shared
def suited_weight(phrases: int, words: int, letters: int, log10: float) -> float:
    return 5.0
