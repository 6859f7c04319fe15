"""The second pass, with functions and with tiny random models."""

import math

import numpy as np
import pytest
from oracle import LETTERS, doubtful, said

from ctcfusion import Decoder, Rescorer, build_decoder, error_counts, tune
from ctcfusion.rescoring.token_tree import TokenTree


def knows(references, asked):
    """A model that likes the references' words."""
    words = {word for reference in references for word in reference.lower().split()}
    return lambda texts: asked.extend(texts) or [-20.0 * len(set(text.lower().split()) - words) for text in texts]


def test_every_call_takes_a_rescorer(decoder, speech):
    rescorer = Rescorer(knows(speech.references, []))
    texts = [decoder.decode(logits, rescorer=rescorer) for logits in speech.logits]
    assert texts == decoder.decode_batch(None, speech.logits, rescorer=rescorer)
    assert texts == list(decoder.with_options(rescorer=rescorer).decode_many(speech.logits))
    assert texts == [
        found[0].text for found in decoder.decode_beams_batch(2, speech.logits, nbest=1, rescorer=rescorer)
    ]
    plain = decoder.decode_batch(None, speech.logits)
    assert error_counts(texts, speech.references).wer < 0.8 * error_counts(plain, speech.references).wer


def test_long_recording_gains_as_its_utterances_do(decoder, speech):
    asked = []
    rescorer, recording = Rescorer(knows(speech.references, asked)), np.vstack(speech.logits)
    reference = " ".join(speech.references)
    best = decoder.decode_beams(recording, rescorer=rescorer)[0]
    apart = error_counts(decoder.decode_batch(None, speech.logits, rescorer=rescorer), speech.references)
    assert error_counts(best.text, reference).word_errors <= apart.word_errors + 1
    assert max(len(text.split()) for text in asked) < 30
    assert [best.text] == decoder.decode_batch(2, [recording], rescorer=rescorer)

    exact = decoder.align(recording, best.text)
    assert best.text_frames == exact.text_frames == [(word.text, (word.start, word.end)) for word in best.words]
    assert best.logit_score == pytest.approx(exact.logit_score, abs=1)
    assert best.lm_score == pytest.approx(best.logit_score + best.lm_part + best.word_bonus + best.neural_part)

    result = tune(decoder, [recording], [reference], [0.5], [1], rescorer=rescorer)
    assert error_counts(result.tuned_decoder().decode(recording), reference) == result.rescoring.errors


def test_parts_of_a_long_recording_score_as_the_whole_does(decoder, speech):
    recording = np.vstack(speech.logits)
    whole = decoder.decode_beams(recording, 128, -14, -14, nbest=1)[0]
    unchanged = Rescorer(lambda texts: [0.0] * len(texts), ngram_share=1)
    parts = decoder.decode_beams(recording, nbest=1, rescorer=unchanged)[0]
    assert parts.lm_part == pytest.approx(decoder.align(recording, parts.text).lm_part)
    assert error_counts(parts.text, whole.text).word_errors <= 2


def test_scores_times_and_what_the_model_sees():
    asked = []
    rescorer = Rescorer(lambda texts: asked.extend(texts) or [-3.0 * ("cot" in text) for text in texts], 0.5, 1, 0.25)
    decoder = build_decoder([*map(str.upper, LETTERS)])
    best, second = decoder.decode_beams(doubtful("i see a cat", 9, "o"), rescorer=rescorer)
    assert asked == ["I see a cot", "I see a cat"]
    assert (best.text_frames[-1], second.neural_part) == (("CAT", (16, 21)), -1.5)
    assert (best.lm_score, second.lm_score) == pytest.approx((math.log(0.4) + 1, math.log(0.6) - 0.5))
    assert (decoder.decode(said("clear"), rescorer=rescorer), len(asked)) == ("CLEAR", 2)


def test_sure_frames_cost_nothing_unless_a_weight_is_given(decoder, speech):
    asked = []
    rescorer, sure = Rescorer(knows(speech.references, asked)), [8 * logits for logits in speech.logits]
    for batch in (sure, [np.vstack(sure)]):
        assert decoder.decode_beams_batch(None, batch, nbest=3, rescorer=rescorer) == decoder.decode_beams_batch(
            None, batch, nbest=3
        )
    decoder.decode_batch(None, speech.logits, rescorer=rescorer.with_weights(0))
    assert not asked
    decoder.decode_batch(None, sure, rescorer=rescorer.with_weights(0.5))
    assert asked


def test_prompt_and_previous_utterance():
    asked = []
    rescorer = Rescorer(knows([], asked), prompt="Pets.", follows_on=True)
    build_decoder(LETTERS).decode_batch(None, [said("a dog"), doubtful("cat", 1, "o")], rescorer=rescorer)
    assert asked == ["Pets. A dog. Cot", "Pets. A dog. Cat"]


def test_tuning_scores_each_text_once(decoder, speech):
    asked = []
    result = tune(
        decoder, speech.logits, speech.references, [0.5], [1], rescorer=Rescorer(knows(speech.references, asked))
    )
    assert len(asked) == len(set(asked))
    assert result.rescoring.gain_is_real
    assert (
        result.best.wer
        > result.wer
        == error_counts(result.tuned_decoder().decode_batch(None, speech.logits), speech.references).wer
    )
    noise = Rescorer(lambda texts: np.random.default_rng(0).normal(size=len(texts)))
    assert "may be noise" in str(tune(decoder, speech.logits, speech.references, [0.5], [1], rescorer=noise))


def test_saving_keeps_the_name_and_loads_no_model(decoder, tmp_path):
    decoder.with_options(rescorer=Rescorer("some/model", 0.3, prompt="Tea")).save_to_dir(tmp_path)
    rescorer = Decoder.load_from_dir(tmp_path).rescorer
    assert (repr(rescorer), rescorer.prompt) == ("Rescorer('some/model', weight=0.3)", "Tea")
    with pytest.raises(ValueError, match="name or folder"):
        decoder.with_options(rescorer=Rescorer(len)).save_to_dir(tmp_path)


def test_texts_that_meet_again_share_their_nodes():
    texts = [[a, 3, 4, 5, b, 8, 9, 10] for a in (1, 2) for b in (6, 7)]
    assert (len(TokenTree([0], texts, None)), len(TokenTree([0], texts, 2))) == (25, 13)


TINY_MODELS = {
    "gpt2": {"n_positions": 64},
    "llama": {"max_position_embeddings": 64},
    "bloom": {},
    "mpt": {"max_seq_len": 64},
    "gpt_neo": {"max_position_embeddings": 64, "window_size": 24, "attention_types": [[["global", "local"], 1]]},
    "mistral": {"max_position_embeddings": 64, "sliding_window": 24, "num_key_value_heads": 2},
    "gemma2": {"max_position_embeddings": 64, "sliding_window": 24, "num_key_value_heads": 2, "head_dim": 16},
}


@pytest.fixture(params=TINY_MODELS)
def tiny(request):
    """Bloom and MPT take positions from the mask, and so cannot be given trees."""
    transformers, torch = pytest.importorskip("transformers"), pytest.importorskip("torch")
    from tokenizers import Tokenizer, models

    vocabulary = {token: index for index, token in enumerate(["<e>", *" .,abcdefghijklmnopqrstuvwxyzACI"])}
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=Tokenizer(models.BPE(vocabulary, [])), eos_token="<e>"
    )
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "initializer_range": 0.3}
    sizes |= TINY_MODELS[request.param]
    config = transformers.AutoConfig.for_model(request.param, vocab_size=len(vocabulary), intermediate_size=32, **sizes)
    torch.manual_seed(0)
    return transformers.AutoModelForCausalLM.from_config(config).eval(), tokenizer


@pytest.mark.parametrize(
    "texts",
    [
        ["A cat sat", "A cat", "A cot sat on", "I", "A cat sat"],
        ["A cat sat on the mat, and then it ran off to the barn", "A cat sat on the mat, and then it ran on"],
        [f"A {letter}at sat on it" for letter in "bcfhmprv"],
    ],
    ids=["short", "past the window", "a tree past the context"],
)
def test_shared_prefixes_give_the_models_own_scores(tiny, texts):
    model, tokenizer = tiny
    expected = []
    for text in texts:
        ids = tokenizer(f"<e>{text}", return_tensors="pt")["input_ids"]
        expected.append(-model(ids, labels=ids).loss.item() * (ids.shape[1] - 1))
    rescorer = Rescorer(model, tokenizer=tokenizer)
    assert rescorer.score(texts) == pytest.approx(expected, abs=1e-3)
    assert rescorer._model._causal._takes_trees == (model.config.model_type not in ("bloom", "mpt"))


def test_what_is_longer_than_the_context_is_named(tiny):
    model, tokenizer = tiny
    if model.config.model_type == "bloom":
        pytest.skip("It has no limit")
    with pytest.raises(ValueError, match=r"prompt has 71 tokens.*takes 64"):
        Rescorer(model, tokenizer=tokenizer, prompt="a cat " * 11 + "a cat").score(["A cat", "A cot"])
    with pytest.raises(ValueError, match="longer than the neural model's 64 tokens"):
        Rescorer(model, tokenizer=tokenizer).score(["a cat " * 12])


def test_utterances_in_one_row_do_not_see_each_other(tiny):
    decoder = build_decoder(LETTERS).with_options(rescorer=Rescorer(tiny[0], tokenizer=tiny[1]))
    batch = [doubtful("a cat sat", 3, "o"), doubtful("i am here", 2, "e")]
    together = [h.neural_part for found in decoder.decode_beams_batch(None, batch) for h in found]
    assert together == pytest.approx([h.neural_part for each in batch for h in decoder.decode_beams(each)], abs=1e-3)
    assert max(together) < 0


def likes_b(texts):
    return [3.0 * text.lower().count("b") for text in texts]


def test_stream_is_rescored_as_a_whole_input_is():
    labels = ["", " ", "a", "b"]
    decoder = build_decoder(labels).with_options(rescorer=Rescorer(likes_b, weight=1))
    logits = said([{"a": 0.6, "b": 0.4}, " ", "a"], labels)
    stream = decoder.stream()
    for row in logits:
        stream.feed(row[None])
    assert (stream.partial().text, stream.finish()) == ("a a", decoder.decode_beams(logits))
    assert (decoder.decode(logits), decoder.with_options(rescorer=None).decode(logits)) == ("b a", "a a")

    stream = decoder.stream(endpoint_frames=4)
    segments = stream.feed(np.vstack([logits, said("--", labels)] * 2))
    assert [(segment.text, segment.words[0].start) for segment in segments] == [("b a", 0), ("b a", 10)]
    stream.feed(logits[:2])
    stream.end_word()
    stream.feed(logits[:2])
    assert stream.finish()[0].text_frames == [("b", (20, 21)), ("b", (22, 23))]


def test_phrase_earns_its_bonus_wherever_a_long_input_is_cut():
    labels = ["", " ", "a", "b"]
    logits = said([*"a a a a a a a b", *"-----", *" b "] * 20, labels)
    rescorer = Rescorer(lambda texts: [0.0] * len(texts), weight=1)
    best = build_decoder(labels).decode_beams(logits, hotwords={"b b": 2}, rescorer=rescorer)[0]
    assert best.hotword_bonus == 20 * 4


def test_rescorer_is_saved_only_if_the_same_model_will_be_loaded(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model").mkdir()
    decoder = build_decoder(["", "a"])
    decoder.with_options(rescorer=Rescorer("model")).save_to_dir(tmp_path / "saved")
    monkeypatch.chdir(tmp_path / "saved")
    assert repr(Decoder.load_from_dir(".").rescorer) == f"Rescorer({str(tmp_path / 'model')!r})"

    class Loaded:
        name_or_path, config, __call__ = "some/model", {}, print

    for rescorer in (Rescorer(Loaded()), Rescorer("some/model", tokenizer=object())):
        with pytest.raises(ValueError, match="may differ from its files"):
            decoder.with_options(rescorer=rescorer).save_to_dir(tmp_path / "other")
