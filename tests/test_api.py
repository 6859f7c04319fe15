"""The API as `help()` and an editor show it, and its errors."""

import doctest
import inspect
import re
import shutil
import sys

import numpy as np
import pytest
from conftest import DATA
from oracle import LETTERS, doubtful, knowing, said

import ctcfusion
from ctcfusion import LanguageModel, build_decoder
from ctcfusion.options import OPTIONS
from ctcfusion.runtime import engine


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda d, x: d.decode(x, beam_width=0), ValueError, "beam_width must be at least 1"),
        (lambda d, x: d.decode(x, beam_width=10**9), ValueError, "beam_width must be at most"),
        (lambda d, x: d.decode_beams(x, beam_width="5"), TypeError, "beam_width"),
        (lambda d, x: d.decode(x, beam_prune_logp=3), ValueError, "beam_prune_logp must be at most 0"),
        (lambda d, x: d.stream(token_min_logp=np.nan), ValueError, "token_min_logp.*NaN"),
        (lambda d, x: d.decode(x, beam_size=3), TypeError, "beam_size"),
        (lambda d, x: d.decode_beams(x, nbest=0), ValueError, "nbest"),
        (lambda d, x: d.reset_params(alpha=np.nan), ValueError, "alpha.*NaN"),
        (lambda d, x: d.reset_params(beta="1"), TypeError, "beta"),
        (lambda d, x: d.decode(x, hotwords={"a": np.nan}), ValueError, "hotword 'a'"),
        (lambda d, x: d.decode(x, lm_start_state="the"), TypeError, "state"),
        (lambda d, x: d.decode(x.T), ValueError, "32 labels.*transposed"),
        (lambda d, x: d.decode(x[:, 1:]), ValueError, "31 columns.*32 labels"),
        (lambda d, x: d.decode(np.stack([x, x])), ValueError, "decode_batch"),
        (lambda d, x: d.decode("hello"), TypeError, "real numbers"),
        (lambda d, x: d.decode_batch(None, [x], [9999]), ValueError, r"lengths\[0\] is 9999"),
        (lambda d, x: d.decode_batch(None, [x], [-1]), ValueError, "lengths"),
        (lambda d, x: d.decode_batch(None, [x], [5, 5]), ValueError, "lengths"),
        (lambda d, x: d.decode_batch(None, [x], [0.5]), ValueError, "lengths"),
        (lambda d, x: d.decode_batch([x], None), TypeError, "pool"),
        (lambda d, x: d.decode_batch("all", [x]), TypeError, "pool"),
        (lambda d, x: d.align(x[:3], "HELLO"), ValueError, "3 frames"),
        (lambda d, x: d.align(x, "room 101"), ValueError, "cannot spell '101'"),
        (lambda d, x: build_decoder({"a": 0, "b": 2}), ValueError, "column 1"),
        (lambda d, x: build_decoder(["a", 1]), TypeError, "label 1"),
        (lambda d, x: build_decoder(["a"], blank=5), ValueError, "blank=5"),
        (lambda d, x: build_decoder(["a"], lm_unit="char"), ValueError, "lm_unit"),
    ],
)
def test_bad_arguments(decoder, speech, call, error, cause):
    before = decoder.decode_beams(speech.logits[0])
    with pytest.raises(error, match=cause):
        call(decoder, speech.logits[0])
    assert decoder.decode_beams(speech.logits[0]) == before


def public_calls():
    for name in ctcfusion.__all__:
        value = getattr(ctcfusion, name)
        if inspect.isfunction(value):
            yield value
        elif inspect.isclass(value):
            members = (member for key, member in inspect.getmembers(value, callable) if key[0] != "_")
            yield from (
                member for member in members if (getattr(member, "__module__", "") or "").startswith("ctcfusion")
            )


@pytest.mark.parametrize("call", [*public_calls()], ids=lambda call: call.__qualname__)
def test_calls_name_their_arguments_and_say_what_they_do(call):
    assert inspect.Parameter.VAR_POSITIONAL not in [each.kind for each in inspect.signature(call).parameters.values()]
    assert inspect.getdoc(call)


def test_examples_in_docstrings(speech, tmp_path, monkeypatch):
    pytest.importorskip("matplotlib")
    shutil.copytree(DATA, tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    names = {name: getattr(ctcfusion, name) for name in ctcfusion.__all__}
    names |= {
        "labels": speech.labels,
        "logits": speech.logits[0],
        "utterances": speech.logits,
        "references": speech.references,
    }
    names["result"] = ctcfusion.tune(build_decoder(speech.labels, speech.lm), speech.logits, speech.references)
    modules = [module for name, module in sorted(sys.modules.items()) if name.startswith("ctcfusion.")]
    runner = doctest.DocTestRunner()
    for test in (test for module in modules for test in doctest.DocTestFinder().find(module) if test.examples):
        model = LanguageModel(speech.lm)
        decoder, mixture = build_decoder(speech.labels, model, 0.5, 1), ctcfusion.MultiLanguageModel([model, model])
        test.globs = names | test.globs | {"model": model, "decoder": decoder, "mixture": mixture}
        test.globs["stream"] = decoder.stream()
        runner.run(test)
    assert runner.failures == 0 < runner.tries


def test_weights_are_read_and_not_set(decoder):
    assert (decoder.alpha, decoder.beta) == (0.5, 1.0)
    for name, remedy in (("alpha", "reset_params"), ("beam_width", "with_options")):
        with pytest.raises(AttributeError, match=remedy):
            setattr(decoder, name, 2)


def test_model_keeps_its_weights_unless_others_are_given(speech):
    model = LanguageModel(speech.lm, alpha=0.9, beta=-1)
    decoder = build_decoder(speech.labels, model, beta=2)
    assert (decoder.alpha, decoder.beta, model.beta) == (0.9, 2, -1)


def test_reprs_and_mistyped_options(decoder, speech):
    assert re.search("32 labels.*'<pad>' in column 0.*3-gram.*by word.*alpha=0.5", repr(decoder))
    assert repr(decoder.stream()) == "<Stream: 0 frames, '' so far>"
    with pytest.raises(TypeError, match=r"Decoder.decode_batch\(\).*beam_size"):
        decoder.decode_batch(None, speech.logits, beam_size=3)


def test_options_of_a_call_come_before_the_decoders():
    decoder, logits = build_decoder(LETTERS).with_options(hotwords=["cat"]), doubtful("cat", 1, "o")
    assert [decoder.decode(logits), *decoder.decode_many([logits]), decoder.decode(logits, hotwords=[])] == [
        "cat",
        "cat",
        "cot",
    ]


@pytest.mark.parametrize("call", [*public_calls()], ids=lambda call: call.__qualname__)
def test_help_shows_types_by_name(call):
    annotations = [str(each.annotation) for each in inspect.signature(call).parameters.values()]
    assert max(map(len, annotations), default=0) < 80


VALUES = {
    "beam_width": 7,
    "beam_prune_logp": -4.5,
    "token_min_logp": -3.5,
    "hotwords": ["a"],
    "hotword_weight": 2.5,
    "lm_start_state": "start",
    "pattern": "[a-z ]*",
}
CALLS = {
    "decode": lambda decoder, x, **option: decoder.decode(x, **option),
    "decode_beams": lambda decoder, x, **option: decoder.decode_beams(x, **option),
    "decode_batch": lambda decoder, x, **option: decoder.decode_batch(None, [x], **option),
    "decode_beams_batch": lambda decoder, x, **option: decoder.decode_beams_batch(None, [x], **option),
    "decode_many": lambda decoder, x, **option: list(decoder.decode_many([x], **option)),
    "stream": lambda decoder, x, **option: decoder.stream(**option),
    "align": lambda decoder, x, **option: decoder.align(x, "a", **option),
    "with_options": lambda decoder, x, **option: decoder.with_options(**option).decode(x),
    "tune": lambda decoder, x, **option: ctcfusion.tune(decoder, [x], ["a"], [0.5], [1], **option),
}


@pytest.mark.parametrize("name", OPTIONS)
@pytest.mark.parametrize("call", CALLS)
def test_every_option_is_named_by_every_call_and_reaches_the_search(arpa, monkeypatch, call, name):
    def build_config(assembly, weights, options, *rest, real=engine.build_config):
        received.append(getattr(options, name))
        return real(assembly, weights, options._replace(lm_start_state=None), *rest)

    received = []
    monkeypatch.setattr(engine, "build_config", build_config)
    decoder = build_decoder(LETTERS, arpa(knowing("a")))
    assert name in inspect.signature(getattr(decoder, call, ctcfusion.tune)).parameters
    CALLS[call](decoder, said("a"), **{name: VALUES[name]})
    assert VALUES[name] in received


@pytest.mark.parametrize("name", OPTIONS)
def test_every_option_is_described_and_saved(tmp_path, name):
    assert f"{name}: {OPTIONS[name].help}" in ctcfusion.Decoder.decode.__doc__
    if name != "lm_start_state":
        build_decoder(LETTERS).with_options(**{name: VALUES[name]}).save_to_dir(tmp_path)
        assert getattr(ctcfusion.Decoder.load_from_dir(tmp_path).options, name) == VALUES[name]
