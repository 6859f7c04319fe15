"""Timed text as subtitles that can be read in the time that they are shown. The text itself is never altered."""

import html
import itertools
import re
import unicodedata
from collections.abc import Iterator, Sequence

import numpy as np
import pysubs2

from ctcfusion.alignment.cues import Cues
from ctcfusion.alignment.segments import Segment
from ctcfusion.formats.cue_breaks import LONGEST_CUE, SHORTEST_CUE, Atom, cut_into_cues, cut_into_lines
from ctcfusion.text.scripts import UNSPACED, is_unspaced, is_wide
from ctcfusion.text.written import Piece, joined

_LINGER = 0.5  # seconds, for which a cue stays after its last word
_NOTE_SECONDS = 2.0  # for which a line that is only a note is shown, if there is room
_MOST_MISSED = 2  # words in a row; so few were more likely missed by the model than left out by the speaker

_MARKUP = re.compile(r"[<{\\]|--(?=>)")
_HAS_UNSPACED = re.compile(f"[{UNSPACED}]")
# In Thai and Lao, these vowels are written before their consonant, and these after it.
_LEADING_VOWELS = "เแโใไເແໂໃໄ"
_FOLLOWING_SIGNS = "ะาำๅๆฯະາຳໆ"
_VIRAMA = 9  # the combining class of a sign that joins the next consonant


def as_subtitles(passages: Sequence[Sequence[Piece]], form: str, frame_duration: float) -> str:
    """Write subtitles. `form` is "srt" or "vtt". A passage is a line of a transcript, or a segment of a stream."""
    cues = cut_into_cues(_atoms(passages, frame_duration))
    subtitles = pysubs2.SSAFile()
    for cue, (start, end) in zip(cues, _shown_times([(cue[0].start, cue[-1].end) for cue in cues]), strict=True):
        lines = cut_into_lines(cue)
        if form == "vtt":
            lines = [html.escape(line, quote=False) for line in lines]
        # Players read these signs as markup. With a word joiner after them, they are shown as they are.
        text = r"\N".join(_MARKUP.sub("\\g<0>\u2060", line) for line in lines)
        subtitles.append(pysubs2.SSAEvent(start, end, text))
    return subtitles.to_string(form, keep_ssa_tags=True)


def _shown_times(spoken: list[tuple[float, float]]) -> list[tuple[int, int]]:
    """Return the milliseconds in which each cue is shown, given the seconds in which it is spoken."""
    times = []
    for (start, end), (following, _) in zip(spoken, [*spoken[1:], (np.inf, np.inf)], strict=False):
        shown = min(max(end - start + _LINGER, SHORTEST_CUE), max(LONGEST_CUE, end - start), following - start)
        times.append((round(start * 1000), round(start * 1000) + max(int(shown * 1000 + 1e-6), 1)))
    return times


def retimed(cues: Cues, segments: Sequence[Segment], form: str, frame_duration: float) -> str:
    """Give cues the times of their speech.

    A cue that was not spoken, such as [Applause], moves as its neighbours do, and stays between them.
    """
    old = np.array(cues.times, float) / 1000
    heard = [at for at, segment in enumerate(segments) if segment.start is not None]
    if not heard:
        return cues.retimed(cues.times, form)
    new = np.array([(segments[at].start, segments[at].end) for at in heard], float) * frame_duration
    spoken = old + np.interp(np.arange(len(old)), heard, new[:, 0] - old[heard, 0])[:, None]
    bounds = [-1, *heard, len(old)]
    for before, after, earliest, latest in zip(bounds, bounds[1:], [0, *new[:, 1]], [*new[:, 0], np.inf], strict=False):
        unheard = spoken[before + 1 : after]
        room = min((latest - earliest) / max(len(unheard), 1), SHORTEST_CUE)
        places = np.arange(len(unheard))
        starts = unheard[:, 0].clip(earliest + room * places, latest - room * (len(unheard) - places))
        unheard += (np.maximum.accumulate(starts) - unheard[:, 0])[:, None]
    spoken[heard] = new
    return cues.retimed(_shown_times([(start, end) for start, end in spoken.tolist()]), form)


def _atoms(passages: Sequence[Sequence[Piece]], frame_duration: float) -> list[Atom]:
    # Where lines start in the middle of sentences, the text has been wrapped, and their ends mean nothing.
    is_wrapped = any(own[0].text[0].islower() for own in passages if own) and any(
        own[-1].text[-1] in ".!?" for own in passages if own
    )
    atoms: list[Atom] = []
    for run in _shown_runs(passages):
        first = len(atoms)
        for passage, pieces in itertools.groupby(run, lambda pair: pair[0]):
            own = _atoms_of([piece for _, piece in pieces], frame_duration)
            if len(atoms) > first:
                atoms[-1].ends_passage = not is_wrapped
                atoms[-1].must_end_cue |= passages[passage][0].is_note and passages[passage][0].text.isupper()
                is_seamless = is_unspaced(own[0].text[0]) and _HAS_UNSPACED.search(atoms[-1].text)
                own[0].before = "" if is_seamless and is_wide(own[0].text[0]) else " "
            atoms += own
        atoms[-1].must_end_cue = True
    _time_the_unheard(atoms)
    return atoms


def _shown_runs(passages: Sequence[Sequence[Piece]]) -> Iterator[list[tuple[int, Piece]]]:
    """Give the pieces to show, each with the number of its passage. Text that was not spoken parts them into runs."""
    pairs = [(number, piece) for number, pieces in enumerate(passages) for piece in pieces]
    has_speech = [any(piece.start is not None for piece in pieces) for pieces in passages]
    run: list[tuple[int, Piece]] = []
    for is_heard, group in itertools.groupby(pairs, lambda pair: pair[1].start is not None):
        own = list(group)
        unspoken = [at for at, (_, piece) in enumerate(own) if not is_heard and not piece.is_note]
        if len(unspoken) <= _MOST_MISSED and all(has_speech[own[at][0]] for at in unspoken):
            run += own
            continue
        # The notes at either end of unspoken text stay, unless they belong to its lines.
        run += [pair for pair in own[: unspoken[0]] if pair[0] != own[unspoken[0]][0]]
        if any(piece.start is not None for _, piece in run):
            yield run
        run = [pair for pair in own[unspoken[-1] + 1 :] if pair[0] != own[unspoken[-1]][0]]
    if any(piece.start is not None for _, piece in run):
        yield run


def _atoms_of(pieces: list[Piece], frame_duration: float) -> list[Atom]:
    """Return the atoms of one passage. An atom that was not heard has NaN for its times."""
    text = joined(pieces)
    breaks = _line_breaks(text) if _HAS_UNSPACED.search(text) else None
    groups: list[list[Piece]] = []
    is_word_end = []
    place = -len(pieces[0].before)
    for piece in pieces:
        place += len(piece.before)
        follows_name = bool(groups) and groups[-1][-1].is_note and groups[-1][-1].text.endswith((":", "：", "-"))
        is_free = bool(piece.before.strip("\xa0\u202f")) or (
            piece.text[0].isalnum() if breaks is None else place in breaks
        )
        starts_line_well = any(map(str.isalnum, piece.text)) or piece.text[0] in "-–—♪«“"
        is_syllable = not is_free and breaks is not None and _is_between_syllables(text, place)
        if not groups or (is_free and starts_line_well and not follows_name) or is_syllable:
            groups.append([])
            is_word_end.append(not is_syllable)
        groups[-1].append(piece)
        place += len(piece.text)

    atoms = []
    for group, ends_word in zip(groups, [*is_word_end[1:], True], strict=True):
        frames = [frame for piece in group for frame in (piece.start, piece.end) if frame is not None]
        before = " " if "\n" in group[0].before else group[0].before
        start, end = (extreme(frames, default=np.nan) * frame_duration for extreme in (min, max))
        atoms.append(Atom(before, joined(group), start, end, ends_word))
    return atoms


def _line_breaks(text: str) -> set[int]:
    """Find where a line may break by Unicode's rules, which keep 。 from the start of a line and 《 from its end."""
    from uniseg.linebreak import line_break_boundaries

    return set(line_break_boundaries(text))


def _is_between_syllables(text: str, place: int) -> bool:
    """Say whether a place parts two syllables.

    Only a dictionary finds the words of Thai and its like, so their lines break there.
    """
    before = text[place - 1]
    after = text[place]
    if not is_unspaced(after) or is_wide(after) or not _HAS_UNSPACED.match(before):
        return False
    return before not in _LEADING_VOWELS and after not in _FOLLOWING_SIGNS and unicodedata.combining(before) != _VIRAMA


def _time_the_unheard(atoms: list[Atom]) -> None:
    """Time what was not heard.

    A note that is a passage by itself gets some of the pause that it stands in, and anything else takes no time.
    """
    for is_heard, group in itertools.groupby(range(len(atoms)), lambda at: not np.isnan(atoms[at].start)):
        places = list(group)
        if is_heard:
            continue
        before = atoms[places[0] - 1] if places[0] else None
        after = atoms[places[-1] + 1] if places[-1] + 1 < len(atoms) else None
        time = before.end if before else max(after.start - _NOTE_SECONDS, 0.0) if after else 0.0
        latest = after.start if after else np.inf
        starts_passage = before is None or before.ends_passage or before.must_end_cue
        for at in places:
            atom = atoms[at]
            rest = [atoms[own] for own in places if own >= at]
            if starts_passage and not any(own.ends_passage or own.must_end_cue for own in rest):
                time = latest  # it opens the passage of the next word
            elif starts_passage and at == places[0] and before:
                time = min(time + _LINGER, (time + latest) / 2)
            atom.start = time
            if starts_passage and (atom.ends_passage or atom.must_end_cue):
                time = min(time + _NOTE_SECONDS - _LINGER, latest)
                if time - atom.start >= _LINGER:  # there is time to read it in a cue of its own
                    atom.must_end_cue = True
                    (before or atom).must_end_cue = True
            atom.end = time
            starts_passage |= atom.ends_passage or atom.must_end_cue
