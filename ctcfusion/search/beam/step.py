"""One frame of the prefix search: stay, extend, merge, prune.

    blank(y)    = (blank(y) + emitting(y)) * p(blank)
    emitting(y) = emitting(y) * p(last label of y)
                + sum over y = x + c of (blank(x) + emitting(x) if c is not x's last label) * p(c)

A beam holds few prefixes, and which of them survive cannot be predicted. So the loops write each candidate
and then count it or not, which is cheaper than a branch that the processor guesses wrong.

The beam is only read here. If a step runs out of room or must ask Python, it is simply taken again.
"""

import math

import numpy as np

from ctcfusion.jit import compiled, float32, inline, int64
from ctcfusion.search.beam.lattice import NO_WORD
from ctcfusion.search.beam.prune import pass_blank, prune, raise_cutoff
from ctcfusion.search.beam.spelling import finish_spelled_word, follow_label, look_ahead, prefetch_word
from ctcfusion.search.beam.state import (
    CANDIDATES_FULL,
    Prefix,
    Search,
    add_paths,
    claim_slot,
    empty_slots,
    larger,
    rough_log,
)
from ctcfusion.search.hashing import mix
from ctcfusion.search.scan.frames import Frame, Token
from ctcfusion.search.trie import ROOT, prefetch_children

_OUT_OF_REACH = 1e300  # unlike infinity, it can be multiplied by zero
_LOYALTY = 8.0


@inline
def _stay(s: Search) -> float:
    """The text does not change: the frame is a blank, or the last label goes on. Returns the beam's top rank."""
    p_blank, count, best, top = s.label_p[s.tables.blank], 0, -np.inf, -np.inf
    for index in range(s.size):
        s.candidates[count] = prefix = s.beam[index]
        stayed = s.candidates[count]
        stayed.blank = add_paths(s, prefix.blank, prefix.emitting) * p_blank
        stayed.emitting = prefix.emitting * s.label_p[prefix.last]
        mass = add_paths(s, stayed.blank, stayed.emitting)
        stayed.rank = rough_log(mass) + prefix.base + prefix.outlook
        count += mass > 0
        top = larger(top, prefix.rank)
        best = larger(best, stayed.rank - prefix.credit - _OUT_OF_REACH * (mass == 0))
    s.count, s.best, s.cutoff = count, best, best - s.threshold
    return top


@inline
def set_merge_key(s: Search, prefix: Prefix) -> None:
    key = mix(prefix.text, (prefix.node << 24) + prefix.last)
    if s.tables.scores_tokens and prefix.last <= s.tables.closing_label:  # the state is not the text's alone
        key = mix(key, s.memo.rows[prefix.lm_state].state)
    prefix.key = key


@inline
def _offer(s: Search, prefix: Prefix) -> None:
    """Accept the prefix in the first free place among the candidates, if it is good enough."""
    outlook = float32(look_ahead(s, prefix) + prefix.credit)
    prefix.outlook = outlook
    prefix.rank = rank = rough_log(prefix.emitting) + prefix.base + outlook
    set_merge_key(s, prefix)
    prefetch_children(s.tables.trie, prefix.node)
    s.count += rank >= s.cutoff
    s.best = larger(s.best, rank - prefix.credit)


@compiled
def _offer_spelled(s: Search, label: int, is_between_words: bool) -> None:
    """Every word whose spelling is complete forks off, and the spelling goes on if it can."""
    t, spare = s.tables, len(s.candidates) - 1
    s.candidates[spare] = s.candidates[s.count]
    node = t.trie.nodes[s.candidates[spare].node]
    entry = 0 if is_between_words else node.entry
    goes_on = is_between_words or (node.children > 0 and label < t.closing_label)
    while entry or goes_on:
        if s.count + s.size >= spare:
            s.status = CANDIDATES_FULL
            return
        s.candidates[s.count] = s.candidates[spare]
        prefix = s.candidates[s.count]
        if not entry or finish_spelled_word(s, prefix, int64(entry)):
            _offer(s, prefix)
        entry, goes_on = t.homophones[entry], goes_on and entry != 0


@inline
def _source_mass(s: Search, parent: Prefix, label: int) -> float:
    """The same label again is a new one only after a blank."""
    return add_paths(s, parent.blank, parent.emitting * (label != parent.last))


@inline
def _largest_boost(s: Search, label: int) -> float:
    """The most that hotwords can add to a rank with this label."""
    hotwords, symbols = s.settings.hotwords, s.tables.labels[label].end_symbol - s.tables.labels[label].first_symbol
    return hotwords.largest_bonus if s.tables.spelled else min(hotwords.largest_bonus, symbols * hotwords.largest_step)


@inline
def _choose_parents(s: Search, token: Token, is_under_floor: bool) -> int:
    """List the prefixes that could reach the cutoff with this label, if need be with a hotword's help."""
    hotwords, label, count = s.settings.hotwords, s.tables.labels[token.label], 0
    least = s.cutoff - token.logp if token.label < s.tables.closing_label else -np.inf
    boost = _largest_boost(s, token.label)
    is_boost_known = boost > 0 and label.end_symbol - label.first_symbol == 1 and not s.tables.spelled
    for index in range(s.size):
        parent = s.beam[index]
        if is_boost_known:
            boost = hotwords.states[parent.hot_state].next_credit
        s.parents[count] = index
        is_possible = _source_mass(s, parent, token.label) * token.p > 0
        count += is_possible & (parent.rank + boost >= least) & ((boost > 0) | (not is_under_floor))
    return count


@inline
def _extend(s: Search, token: Token, is_under_floor: bool) -> None:
    t, label = s.tables, token.label
    parents = _choose_parents(s, token, is_under_floor)
    if t.labels[label].finishes_word and parents > 1:
        for at in range(parents):
            prefetch_word(s, s.beam[s.parents[at]])
    for at in range(parents):
        s.candidates[s.count] = parent = s.beam[s.parents[at]]
        prefix = s.candidates[s.count]
        prefix.blank, prefix.emitting = 0.0, _source_mass(s, parent, label) * token.p
        prefix.last, prefix.tail = label, (parent.tail << np.uint64(16)) ^ np.uint64(label)
        prefix.entry, prefix.is_new = NO_WORD, True
        is_between_words = t.spelled and parent.node == ROOT and t.labels[label].is_separator
        if is_between_words or follow_label(s, prefix, label):
            if t.spelled:
                _offer_spelled(s, label, prefix.node == ROOT)
            else:
                _offer(s, prefix)
    s.cutoff = larger(s.cutoff, s.best - s.threshold)


@compiled
def _share_base(a: Prefix, b: Prefix) -> None:
    """Rare: one has been rescaled, or a token-level model scored two segmentations differently."""
    base = max(a.base, b.base)
    for prefix in (a, b):
        factor = math.exp(prefix.base - base)
        prefix.blank, prefix.emitting, prefix.base = prefix.blank * factor, prefix.emitting * factor, base


@inline
def _absorb(s: Search, kept: Prefix, other: Prefix) -> None:
    """Add the paths of an extension to an earlier candidate for its text. The likelier lends its labels."""
    if kept.base != other.base:
        _share_base(kept, other)
    # Between equal labels the older link is worth keeping, since it carries the rivals met so far.
    loyalty = 1 + (_LOYALTY - 1) * ((kept.tail == other.tail) & (not kept.is_new))
    if other.emitting > (kept.blank + kept.emitting) * loyalty:
        kept.link, kept.tail, kept.entry, kept.is_new = other.link, other.tail, other.entry, True
        kept.lm_state, kept.lm_part, kept.word_part = other.lm_state, other.lm_part, other.word_part
    kept.emitting = add_paths(s, kept.emitting, other.emitting)
    kept.rank = rough_log(add_paths(s, kept.blank, kept.emitting)) + kept.base + kept.outlook
    other.rank = np.nan  # which no cutoff lets through


@inline
def _merge(s: Search) -> None:
    empty_slots(s, s.count)
    for index in range(s.count):
        first = claim_slot(s, s.candidates, index)
        if first != index:
            _absorb(s, s.candidates[first], s.candidates[index])


@compiled
def _full_step(s: Search, frame: Frame) -> None:
    t, tokens, settings = s.tables, s.frames.tokens, s.settings
    for at in range(frame.first_token, frame.end_token):
        s.label_p[tokens[at].label] = tokens[at].p
    if tokens[frame.first_token].label >= t.closing_label:
        s.threshold = settings.threshold  # the beam cannot overflow any more
    top, crowd = _stay(s), 3 * settings.beam_width
    for at in range(frame.first_token, frame.end_token):  # the best comes first, and sets the cutoff
        token = tokens[at]
        s.label_p[token.label] = 0.0
        is_in_reach = (top + token.logp + _largest_boost(s, token.label) >= s.cutoff) | (at == frame.first_token)
        if s.count + s.size + 1 >= len(s.candidates):
            s.status = CANDIDATES_FULL
        elif (token.label != t.blank) & is_in_reach:
            _extend(s, token, (at > frame.first_token) & (token.p < settings.floor * frame.total))
            if s.count > crowd:
                raise_cutoff(s)
                crowd = s.count + settings.beam_width
    if not s.status:
        _merge(s)
        prune(s)


@inline
def step(s: Search, frame: Frame) -> None:
    if (frame.end_token == frame.first_token + 1) & (s.frames.tokens[frame.first_token].label == s.tables.blank):
        pass_blank(s)
    else:
        _full_step(s, frame)
