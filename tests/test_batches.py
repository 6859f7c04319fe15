"""Batches, pools and threads."""

import copy
import gc
import itertools
import multiprocessing
import os
import pickle
import threading
import weakref
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from oracle import LETTERS, knowing, random_logits, said

from ctcfusion import LanguageModel, build_decoder
from ctcfusion.lm.kenlm.model import NgramModel
from ctcfusion.runtime.logits import is_ready

POOLS = {method: multiprocessing.get_context(method).Pool for method in multiprocessing.get_all_start_methods()}


@pytest.mark.parametrize(
    "make_pool", [*POOLS.values(), ProcessPoolExecutor, ThreadPoolExecutor], ids=[*POOLS, "processes", "threads"]
)
def test_pools(speech, make_pool):
    with make_pool(2) as pool:
        decoder, results = build_decoder(speech.labels, speech.lm), []
        for alpha in (0.0, 2.0):
            decoder.reset_params(alpha=alpha)
            results.append(decoder.decode_batch(pool, speech.logits))
            assert results[-1] == [decoder.decode(logits) for logits in speech.logits]
        assert decoder.decode_beams_batch(pool, speech.logits[:3]) == decoder.decode_beams_batch(
            None, speech.logits[:3]
        )
    assert results[0] != results[1]


@pytest.mark.parametrize("make_pool", [POOLS["spawn"], ProcessPoolExecutor], ids=["spawn", "processes"])
def test_worker_that_cannot_open_the_model(arpa, make_pool):
    path = arpa(knowing("a"))
    decoder = build_decoder(LETTERS, path)
    path.unlink()
    with make_pool(1) as pool, pytest.raises(OSError, match=path.name):
        decoder.decode_batch(pool, [said("a")])


def test_padded_batch(decoder, speech):
    lengths = [len(logits) for logits in speech.logits]
    padded = random_logits(0, len(lengths) * max(lengths), speech.labels).reshape(len(lengths), -1, 32)
    for rows, logits in zip(padded, speech.logits, strict=True):
        rows[: len(logits)] = logits
    expected = [decoder.decode(logits) for logits in speech.logits]
    assert (
        decoder.decode_batch(None, padded, lengths) == decoder.decode_batch(None, padded, lengths=lengths) == expected
    )
    assert decoder.decode_batch(None, speech.logits, 1) == [
        decoder.decode(logits, beam_width=1) for logits in speech.logits
    ]
    assert decoder.decode_batch(None, []) == []


def test_decode_many_is_lazy_and_ordered(decoder, speech, capsys):
    taken = itertools.count()
    endless = (logits for logits, _ in zip(itertools.cycle(speech.logits), taken))
    texts = list(itertools.islice(decoder.decode_many(endless, workers=2, progress=True), 80))
    assert texts == [decoder.decode(logits) for logits in speech.logits] * 2
    assert next(taken) < 300
    assert "utterances" in capsys.readouterr().err


def test_error_names_the_utterance(decoder, speech):
    batch = [*speech.logits, np.full((3, 32), np.nan)]
    for call in (lambda: decoder.decode_batch(None, batch), lambda: list(decoder.decode_many(batch))):
        with pytest.raises(ValueError, match=r"utterance 40: .*frame 0"):
            call()


def test_dask(decoder, speech):
    distributed = pytest.importorskip("distributed")
    cluster = distributed.LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address=None)
    with cluster, distributed.Client(cluster) as client:
        for pool in (client, client.get_executor()):
            assert decoder.decode_batch(pool, speech.logits) == decoder.decode_batch(None, speech.logits)


def test_pickles_are_small_and_load_the_model_once(speech):
    words = NgramModel(speech.lm).words.strings()
    decoder = build_decoder(speech.labels, speech.lm, unigrams=words)
    first, second = pickle.loads(pickle.dumps(decoder)), copy.deepcopy(decoder)
    first.reset_params(alpha=3)
    assert len(pickle.dumps(decoder)) < 2000
    assert first._engine is second._engine
    assert (
        second.decode_beams(speech.logits[0])
        == decoder.decode_beams(speech.logits[0])
        != first.decode_beams(speech.logits[0])
    )


def test_dropped_decoder_frees_its_model(speech):
    decoder = build_decoder(speech.labels, speech.lm)
    decoder.decode_beams(speech.logits[0], hotwords=["old"])
    decoder.decode_batch(None, speech.logits)
    data = weakref.ref(decoder.language_model._sources[0].model.layout.data)
    gc.disable()
    try:
        del decoder
        assert data() is None
    finally:
        gc.enable()


def test_threads_see_one_set_of_weights(decoder, speech):
    weights, logits, stop = [(0.1, -2.0), (1.5, 3.0)], speech.logits[0], threading.Event()
    allowed = [decoder.with_params(alpha=a, beta=b).decode_beams(logits, nbest=1) for a, b in weights]

    def keep_resetting():
        for pair in itertools.takewhile(lambda _: not stop.wait(1e-4), itertools.cycle(weights)):
            decoder.reset_params(*pair)

    def search(number):
        if number % 2:
            return decoder.decode_beams(logits, nbest=1)
        stream = decoder.stream()
        for chunk in np.array_split(logits, 5):
            stream.feed(chunk)
        return stream.finish(nbest=1)

    decoder.reset_params(*weights[0])
    with ThreadPoolExecutor(17) as pool:
        pool.submit(keep_resetting)
        try:
            results = list(pool.map(search, range(1500)))
        finally:
            stop.set()
    assert {allowed.index(result) for result in results} == {0, 1}


def test_results_come_before_the_error_of_their_source(decoder, speech):
    def failing():
        yield from speech.logits[:10]
        raise OSError("gone")

    texts = []
    with pytest.raises(OSError, match="gone"):
        texts.extend(decoder.decode_many(failing()))
    assert texts == decoder.decode_batch(None, speech.logits[:10])


@pytest.mark.skipif(os.name == "nt", reason="Windows does not let a mapped file be replaced")
def test_model_replaced_by_another_of_the_same_size(arpa, tmp_path):
    for word, name in (("cat", "model.bin"), ("cot", "other.bin")):
        LanguageModel(arpa(knowing(word))).save_binary(tmp_path / name)
    decoder = build_decoder(LETTERS, tmp_path / "model.bin")
    os.replace(tmp_path / "other.bin", tmp_path / "model.bin")
    with POOLS["spawn"](1) as pool, pytest.raises(ValueError, match="not the file"):
        decoder.decode_batch(pool, [said("cat")])


def test_pool_that_has_only_map(decoder, speech):
    assert decoder.decode_batch(SimpleNamespace(map=map), speech.logits) == decoder.decode_batch(None, speech.logits)


def test_large_lexicon_is_pickled_once(speech, monkeypatch):
    decoder = build_decoder(speech.labels, lexicon=NgramModel(speech.lm).words.strings()[3:])
    engine, pickled = type(decoder._engine), []
    monkeypatch.setattr(engine, "__reduce__", lambda self, reduce=engine.__reduce__: pickled.append(1) or reduce(self))
    with ProcessPoolExecutor(2) as pool:
        assert decoder.decode_batch(pool, speech.logits) == decoder.decode_batch(None, speech.logits)
    assert len(pickled) == 1


def test_matrix_from_another_process_is_read_in_place():
    """Its type equals float32 without being the same object."""
    assert is_ready(pickle.loads(pickle.dumps(np.zeros((3, 4), np.float32))))
    assert not is_ready(np.zeros((3, 4), np.dtype(np.float32).newbyteorder()))
