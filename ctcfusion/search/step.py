"""One frame of the prefix search.

    blank(y)    = (blank(y) + emitting(y)) * p(blank)
    emitting(y) = emitting(y) * p(last label of y)
                + sum over y = x + c of (blank(x) + emitting(x) if c is not x's last label) * p(c)

The beam is only read here. If a step runs out of room or must ask Python, it is simply taken again.
"""

import math

import numpy as np

from ctcfusion.jit import compiled, inline
from ctcfusion.search.frames import Frame, Token
from ctcfusion.search.hashing import mix
from ctcfusion.search.links import NO_WORD
from ctcfusion.search.prune import pass_blank, prune, raise_cutoff
from ctcfusion.search.state import (
    CANDIDATES_FULL,
    Prefix,
    Search,
    add_paths,
    claim_slot,
    empty_slots,
    rough_log,
)
from ctcfusion.search.words import finish_spelled_word, follow_label, look_ahead
from ctcfusion.trie import ROOT


@compiled
def _share_base(a: Prefix, b: Prefix) -> None:
    """Rare: one has been rescaled, or a token-level model scored two segmentations differently."""
    base = max(a.base, b.base)
    for prefix in (a, b):
        factor = math.exp(prefix.base - base)
        prefix.blank, prefix.emitting, prefix.base = prefix.blank * factor, prefix.emitting * factor, base


@inline
def _merge(s: Search, kept: Prefix, other: Prefix) -> None:
    """Add up two sets of paths to one text. The likelier lends its labels."""
    if kept.base != other.base:
        _share_base(kept, other)
    # Between equal labels the older link is worth keeping, since it carries the rivals met so far.
    loyalty = 8.0 if kept.tail == other.tail else 1.0
    kept_weight = (kept.blank + kept.emitting) * (1.0 if kept.is_new else loyalty)
    if (other.blank + other.emitting) * (1.0 if other.is_new else loyalty) > kept_weight:
        kept.link, kept.tail, kept.entry, kept.is_new = other.link, other.tail, other.entry, other.is_new
        kept.lm_state, kept.lm_part, kept.word_part = other.lm_state, other.lm_part, other.word_part
    kept.blank = add_paths(s, kept.blank, other.blank)
    kept.emitting = add_paths(s, kept.emitting, other.emitting)
    kept.rank = rough_log(add_paths(s, kept.blank, kept.emitting)) + kept.base + kept.outlook


@inline
def _offer(s: Search) -> None:
    """Accept the prefix that was built in the first free place among the candidates."""
    index = claim_slot(s, s.candidates, s.count)
    kept = s.candidates[index]
    if index != s.count:
        _merge(s, kept, s.candidates[s.count])
    elif s.count + 3 < len(s.candidates):
        s.count += 1
    else:
        s.status = CANDIDATES_FULL
        empty_slots(s)
    s.best = max(s.best, kept.rank - kept.credit)
    s.cutoff = max(s.cutoff, s.best - s.settings.threshold)


@inline
def _stay(s: Search, index: int, p_blank: float) -> None:
    """The text does not change: the frame is a blank, or the last label goes on."""
    prefix = s.beam[index]
    blank = add_paths(s, prefix.blank, prefix.emitting) * p_blank
    emitting = prefix.emitting * s.label_p[prefix.last]
    mass = add_paths(s, blank, emitting)
    rank = rough_log(mass) + prefix.base + prefix.outlook
    if (mass > 0) & ((rank >= s.cutoff) | (index == s.keeper)):
        s.candidates[s.count] = prefix
        stayed = s.candidates[s.count]
        stayed.blank, stayed.emitting, stayed.rank = blank, emitting, rank
        _offer(s)


@inline
def merge_key(s: Search, prefix: Prefix) -> None:
    key = mix(prefix.text, (prefix.node << 24) + prefix.last)
    if s.tables.scores_tokens and prefix.last <= s.tables.closing_label:  # the state is not the text's alone
        key = mix(key, s.memo.rows[prefix.lm_state].state)
    prefix.key = key


@inline
def _offer_extension(s: Search, prefix: Prefix) -> None:
    prefix.outlook = look_ahead(s, prefix) + prefix.credit
    prefix.rank = rough_log(prefix.emitting) + prefix.base + prefix.outlook
    if prefix.rank >= s.cutoff:
        merge_key(s, prefix)
        _offer(s)


@compiled
def _offer_spelled(s: Search, label: int, was_at_root: bool) -> None:
    """Every word whose spelling is complete forks off, and the spelling goes on if it can."""
    t, spare = s.tables, len(s.candidates) - 1
    s.candidates[spare] = s.candidates[s.count]
    node = t.trie.nodes[s.candidates[spare].node]
    entry, goes_on = (0, True) if was_at_root else (node.entry, node.children and label < t.closing_label)
    while entry or goes_on:
        s.candidates[s.count] = s.candidates[spare]
        prefix = s.candidates[s.count]
        if not entry or finish_spelled_word(s, prefix, np.int64(entry)):  # type: ignore[arg-type]
            _offer_extension(s, prefix)
        entry, goes_on = t.homophones[entry], goes_on and entry


@inline
def _extend(s: Search, parent: Prefix, token: Token) -> None:
    t, label = s.tables, token.label
    mass = parent.blank if label == parent.last else add_paths(s, parent.blank, parent.emitting)
    if mass * token.p == 0:
        return
    s.candidates[s.count] = parent
    prefix = s.candidates[s.count]
    prefix.blank, prefix.emitting, prefix.entry, prefix.is_new = 0.0, mass * token.p, NO_WORD, True
    prefix.last, prefix.tail = label, (parent.tail << np.uint64(16)) ^ np.uint64(label)
    between_words = t.spelled and parent.node == ROOT and t.labels[label].is_separator
    if not (between_words or follow_label(s, prefix, label)):
        return
    if t.spelled:
        _offer_spelled(s, label, bool(between_words) or prefix.node == ROOT)
    else:
        _offer_extension(s, prefix)


@inline
def _extend_beam(s: Search, token: Token, is_under_floor: bool) -> None:
    """Skip at once what could not reach the cutoff even with the help of a hotword."""
    hotwords, label = s.settings.hotwords, s.tables.labels[token.label]
    is_closing = token.label >= s.tables.closing_label
    for index in range(s.size):
        parent, help_ = s.beam[index], 0.0
        if len(hotwords.states):
            help_ = hotwords.states[parent.hot_state].next_credit
            if s.tables.spelled or label.end_symbol - label.first_symbol > 1:
                help_ = hotwords.largest_bonus
        if (parent.rank + token.logp + help_ >= s.cutoff or is_closing) and (help_ or not is_under_floor):
            _extend(s, parent, token)


@compiled
def step(s: Search, frame: Frame) -> None:
    t, tokens, settings = s.tables, s.frames.tokens, s.settings
    if frame.end_token == frame.first_token + 1 and tokens[frame.first_token].label == t.blank:
        pass_blank(s)
        return
    for at in range(frame.first_token, frame.end_token):
        s.label_p[tokens[at].label] = tokens[at].p
    s.count, s.best, s.cutoff = 0, -np.inf, -np.inf
    empty_slots(s)
    reach, crowd = np.inf, 2 * settings.beam_width
    for at in range(frame.first_token, frame.end_token):
        token, is_best = tokens[at], at == frame.first_token
        if token.label != t.blank and reach + token.logp >= s.cutoff:
            _extend_beam(s, token, not is_best and token.p < settings.floor * frame.total)
        if is_best:  # the best label went first, for the cutoff that it sets
            reach = -np.inf
            for index in range(s.size):
                _stay(s, index, s.label_p[t.blank])
                reach = max(reach, s.beam[index].rank + settings.hotwords.largest_bonus)
        if s.count > crowd:
            raise_cutoff(s)
            crowd = s.count + settings.beam_width
    for at in range(frame.first_token, frame.end_token):
        s.label_p[tokens[at].label] = 0.0
    if not s.status:
        prune(s)
