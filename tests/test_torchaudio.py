"""torchaudio's interface, against its engine where that is installed."""

import itertools
import json
import math
import subprocess
import sys

import numpy as np
import pytest
from oracle import Backoff, random_logits

from ctcfusion import error_counts
from ctcfusion.runtime.top_k import top_k
from ctcfusion.torchaudio import CTCDecoderLM, CTCDecoderLMState, ctc_decoder

TOKENS = ["-", "|", "a", "b"]
LEXICON = "a a |\nb b |\nbee b |\nab a b |\naab a a b |\naab a b a |\n"
MODEL = Backoff.random(["a", "b", "ab", "aab", "|"])

# Flashlight bundles a KenLM that clashes with the kenlm package's, so it gets a process of its own.
FLASHLIGHT = """
import json, sys, numpy as np
from flashlight.lib.text import decoder as fl, dictionary
from flashlight.lib.text.decoder.kenlm import KenLM
results = []
for case in json.load(sys.stdin):
    tokens, common = case["tokens"], [500, case["beam_size_token"], 1000, case["lm_weight"]]
    rest = [case["sil_score"], case["log_add"], fl.CriterionType.CTC]
    lexicon = case["lexicon"] and dictionary.load_words(case["lexicon"])
    words = dictionary.create_word_dict(lexicon) if lexicon else dictionary.Dictionary(tokens)
    lm = KenLM(case["lm"], words) if case["lm"] else fl.ZeroLM()
    if lexicon:
        trie = fl.Trie(len(tokens), 1)
        for word, spellings in lexicon.items():
            for spelling in spellings:
                index = words.get_index(word)
                trie.insert([tokens.index(token) for token in spelling], index, lm.score(lm.start(False), index)[1])
        trie.smear(fl.SmearingMode.MAX)
        options = fl.LexiconDecoderOptions(*common, case["word_score"], case["unk_score"], *rest)
        decoder = fl.LexiconDecoder(options, trie, lm, 1, 0, words.get_index("<unk>"), [], False)
    else:
        decoder = fl.LexiconFreeDecoder(fl.LexiconFreeDecoderOptions(*common, *rest), lm, 1, 0, [])
    emissions = np.array(case["emissions"], np.float32)
    best = decoder.decode(emissions.ctypes.data, *emissions.shape)[0]
    results.append([best.tokens, [words.get_entry(index) for index in best.words if index >= 0], best.score])
json.dump(results, sys.stdout)
"""


@pytest.fixture
def lexicon(tmp_path):
    (tmp_path / "lexicon.txt").write_text(LEXICON)
    return str(tmp_path / "lexicon.txt")


def plain(hypotheses):
    return [(h.tokens.tolist(), h.words, round(h.score, 3), h.timesteps.tolist()) for h in hypotheses]


def test_equal_to_flashlight(arpa, lexicon):
    pytest.importorskip("flashlight")
    cases = []
    choices = [lexicon, None], [str(arpa(MODEL)), None], [False, True], [0, -0.7], [-math.inf, -1.0], range(3)
    for words, lm, log_add, sil_score, unk_score, seed in itertools.product(*choices):
        emissions = random_logits(seed, 5, TOKENS) + 3
        if words:  # Flashlight drops a last word that no separator follows
            emissions = np.vstack([emissions, [-40, 0, -40, -40]])
        case = {"lexicon": words, "tokens": TOKENS, "lm": lm, "log_add": log_add, "sil_score": sil_score}
        case |= {"unk_score": unk_score, "lm_weight": 1.3, "word_score": 0.6, "beam_size_token": 4}
        if words or unk_score < -1:
            cases.append(case | {"emissions": emissions.tolist()})
    run = subprocess.run(
        [sys.executable, "-c", FLASHLIGHT], input=json.dumps(cases), capture_output=True, text=True, check=True
    )
    for case, (path, words, score) in zip(cases, json.loads(run.stdout), strict=True):
        emissions = np.array([case.pop("emissions")])
        best = ctc_decoder(**case, beam_size=5000, beam_threshold=1000)(emissions)[0][0]
        assert best.score == pytest.approx(score, abs=1e-3), case
        assert best.words == words or not case["lm"], case  # without a model, homophones tie
        if not case["log_add"]:
            starts = [at for at, token in enumerate(path) if token and path[at - 1 : at] != [token]]
            assert (best.tokens.tolist(), best.timesteps.tolist()) == ([path[at] for at in starts], starts), case


def test_hypothesis_and_last_word(lexicon, tmp_path):
    (tmp_path / "tokens.txt").write_text("- <blank>\r\n|\r\na A\r\nb\r\n")
    decoder = ctc_decoder(lexicon, tmp_path / "tokens.txt")
    best = decoder(np.eye(4)[None, [0, 2, 2, 1, 2, 3]] * 9)[0][0]
    assert plain([best]) == [([1, 2, 1, 2, 3, 1], ["a", "ab"], 54, [0, 2, 4, 5, 6, 7])]
    assert decoder.idxs_to_tokens(best.tokens) == list("|a|ab|")


def test_beam_size_token():
    emissions = np.array([[[0.0, -9, 1, 0.9]]])
    assert [len(ctc_decoder(None, TOKENS, nbest=9, beam_size_token=size)(emissions)[0]) for size in (1, 2, None)] == [
        1,
        2,
        3,
    ]


@pytest.mark.parametrize("has_lexicon", [True, False])
def test_custom_model_and_steps(arpa, lexicon, tmp_path, has_lexicon):
    words = ["<unk>", "aab", "bee", "ab", "b", "a"] if has_lexicon else TOKENS
    (tmp_path / "words.txt").write_text("\n".join(words))

    class Custom(CTCDecoderLM):
        def start(self, start_with_nothing):
            state = CTCDecoderLMState()
            self.histories = getattr(self, "histories", {}) | {state: ["<s>"]}
            return state

        def score(self, state, usr_token_idx):
            child = state.child(usr_token_idx)
            assert state.children[usr_token_idx].compare(child) == 0
            self.histories[child] = [*self.histories[state], words[usr_token_idx]]
            return child, MODEL.log10(self.histories[state], words[usr_token_idx])

        def finish(self, state):
            return state, MODEL.log10(self.histories[state], "</s>")

    options = {"lexicon": lexicon if has_lexicon else None, "tokens": TOKENS, "nbest": 3, "beam_size": 5000}
    custom = ctc_decoder(lm=Custom(), lm_dict=tmp_path / "words.txt" if has_lexicon else None, **options)
    emissions = np.stack([random_logits(seed, 7, TOKENS) for seed in range(2)])
    expected = ctc_decoder(lm=arpa(MODEL), **options)(emissions, [7, 5])
    assert [plain(found) for found in custom(emissions, [7, 5])] == [plain(found) for found in expected]
    custom.decode_begin()
    for chunk in np.array_split(emissions[0], 3):
        custom.decode_step(chunk)
    custom.decode_end()
    assert plain(custom.get_final_hypothesis()) == plain(expected[0])


def test_tensors_in_and_out(lexicon):
    torch = pytest.importorskip("torch")
    decoder, emissions = ctc_decoder(lexicon, TOKENS), random_logits(0, 9, TOKENS)[None]
    best = decoder(torch.tensor(emissions, requires_grad=True), torch.tensor([9]))[0][0]
    assert (best.tokens.dtype, best.timesteps.dtype) == (torch.int64, torch.int32)
    assert plain([best]) == plain(decoder(emissions)[0])
    assert decoder.idxs_to_tokens(best.tokens)[0] == "|"


def test_real_speech(speech, decoder, tmp_path):
    words = [word for word in decoder.language_model._sources[0].known_words() if set(word) <= set(speech.labels)]
    (tmp_path / "lexicon").write_text("".join(f"{word} {' '.join(word)} |\n" for word in words))
    found = ctc_decoder(tmp_path / "lexicon", speech.labels, speech.lm, blank_token="<pad>")(speech.logits)
    greedy = error_counts(map(decoder.decode_greedy, speech.logits), speech.references)
    assert error_counts([" ".join(best[0].words) for best in found], speech.references).wer < greedy.wer


@pytest.mark.parametrize("log_add", [False, True])
def test_blank_as_the_silence_token(log_add):
    decoder = ctc_decoder(None, ["-", "a", "b"], blank_token="-", sil_token="-", log_add=log_add)
    best = decoder(np.where(np.eye(3), 0, -50).astype("f4")[None, [0, 1, 0, 0, 2, 0]])[0][0]
    assert (best.tokens.tolist(), best.timesteps.tolist(), best.score) == ([1, 2], [2, 5], pytest.approx(0, abs=1e-6))
    assert isinstance(decoder.lm, CTCDecoderLM)


def test_files_as_pylaia_has_them(tmp_path):
    (tmp_path / "tokens").write_text("<ctc>\n<space>\na\n\u3000\n", "utf-8")
    (tmp_path / "lexicon").write_text("<ctc> <ctc>\n<space> <space>\na a\n\u3000 \u3000\n", "utf-8")
    decoder = ctc_decoder(str(tmp_path / "lexicon"), str(tmp_path / "tokens"), blank_token="<ctc>", sil_token="<space>")
    one_column_more = np.where(np.eye(5), 0, -50).astype("f4")[None, [2, 0, 3, 0]]
    assert decoder(one_column_more)[0][0].words == ["a", "\u3000"]


def test_model_of_words_without_a_lexicon_is_only_warned_of(arpa):
    with pytest.warns(UserWarning, match="can hardly spell"):
        ctc_decoder(None, TOKENS, str(arpa(Backoff.random(["ab", "aab"]))))


def test_custom_model_is_given_columns_past_the_tokens():
    class LikesTheLast(CTCDecoderLM):
        def start(self, start_with_nothing):
            return CTCDecoderLMState()

        def score(self, state, index):
            return state.child(index), 5.0 if index == len(TOKENS) else -5.0

        def finish(self, state):
            return state, 0.0

    assert len(TOKENS) in ctc_decoder(None, TOKENS, LikesTheLast())(random_logits(0, 4, range(5), 1)[None])[0][0].tokens


def test_top_k_gives_the_result_of_whole_rows(speech):
    decoder = ctc_decoder(None, speech.labels, blank_token="<pad>", beam_size=8)
    values, indices = top_k(speech.logits[0], 8)
    wanted = decoder(speech.logits[0][None])[0][0]
    padded = tuple(np.pad(part, [(0, 9), (0, 0)])[None] for part in (values, indices))
    decoder.decode_begin()
    decoder.decode_step((values, indices))
    decoder.decode_end()
    for found in (decoder([(values, indices)])[0], decoder(padded, [len(values)])[0], decoder.get_final_hypothesis()):
        assert (found[0].tokens.tolist(), found[0].timesteps.tolist()) == (
            wanted.tokens.tolist(),
            wanted.timesteps.tolist(),
        )
