"""The primitives of compiled code, against NumPy."""

import numpy as np
import pytest

import ctcfusion
from ctcfusion.jit import Array, FrozenStruct, Record, Struct, f4, functions, i4, i8, kernel, memory, struct, u1


class Pair(Record):
    whole: i4
    fraction: f4


@struct
class Bundle(Struct):
    count: int
    total: float
    pairs: Array[Pair]


@kernel
def add_up(bundle: Bundle) -> None:
    for at in range(len(bundle.pairs)):
        bundle.count += bundle.pairs[at].whole
        bundle.total += bundle.pairs[at].fraction


@kernel
def probe(data: Array[u1], offset: int, found: Array[i8]) -> None:
    mask = memory.equal_bytes(data, offset, data[offset + 5])
    found[0] = mask
    found[1] = memory.bytes_up_to(data, offset, data[offset])
    found[2] = memory.count_bits(mask)
    found[3] = memory.lowest_bit(mask)
    found[4] = memory.load_i4(data, offset)
    memory.store_f4(data, offset, memory.f4_of_bits(memory.bits_of_f4(np.float32(1.5))))


@pytest.fixture(autouse=True)
def no_cache(monkeypatch):
    """The cache does not watch this file."""
    monkeypatch.setattr(functions.cache, "save", lambda name, result: None)


def test_struct_is_shared_with_compiled_code():
    bundle = Bundle(pairs=np.array([(1, 0.5), (2, 0.25)], Pair.dtype))
    bundle.grow("pairs")
    add_up(bundle)
    assert (bundle.count, bundle.total, len(bundle.pairs)) == (3, 0.75, 4)


def test_struct_refuses_what_it_cannot_hold():
    with pytest.raises(AttributeError, match="cuont"):
        Bundle(cuont=1)
    with pytest.raises(TypeError, match="pairs"):
        Bundle(pairs=np.zeros(2))


@pytest.mark.parametrize("offset", range(4))
def test_byte_operations_at_any_alignment(offset):
    data, found = np.random.default_rng(offset).integers(120, 136, 64, np.uint8), np.zeros(5, np.int64)
    block, bits = data[offset : offset + 32].copy(), 1 << np.arange(32, dtype=np.int64)
    is_equal = block == block[5]
    probe(data, offset, found)
    assert found.tolist() == [
        bits @ is_equal,
        bits @ (block <= block[0]),
        is_equal.sum(),
        is_equal.argmax(),
        block.view("i4")[0],
    ]
    assert data[offset : offset + 4].copy().view("f4")[0] == 1.5


def test_precompile_leaves_nothing_to_compile(speech, monkeypatch, tmp_path):
    monkeypatch.undo()
    monkeypatch.setattr(
        functions, "_LOADERS", {call: load for call, load in functions._LOADERS.items() if call not in (add_up, probe)}
    )
    ctcfusion.precompile()
    monkeypatch.setattr(functions, "_load", lambda function: pytest.fail(f"{function.__name__} was not loaded"))
    model = ctcfusion.train_language_model(speech.references)
    model.save_arpa(tmp_path / "model.arpa")
    decoder = ctcfusion.build_decoder(speech.labels, tmp_path / "model.arpa")
    assert decoder.decode_beams(speech.logits[0], hotwords=["ferry"], pattern="the .*")[0].words[0].text == "THE"
    assert decoder.align_transcript(speech.logits[0], speech.references[0]).gaps == []


def test_compiled_code_cannot_set_a_field_that_it_takes_for_constant():
    @struct
    class Limits(FrozenStruct):
        most: int

    def raise_limit(limits: Limits) -> None:
        limits.most += 1

    with pytest.raises(Exception, match=r"cannot set .*Limits\.most"):
        functions._load(raise_limit)
