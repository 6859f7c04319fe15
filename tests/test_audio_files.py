"""Audio files as a player plays them. The tests make the odd files themselves."""

import io
import itertools
import wave
from fractions import Fraction

import numpy as np
import pytest

from ctcfusion.acoustic.audio import read_audio
from ctcfusion.acoustic.windows import RECORDED, Window, batches, joined, live_plan, windows

av = pytest.importorskip("av")

RATE = 16_000


def tone(seconds, hertz=440, rate=RATE):
    return 0.5 * np.sin(2 * np.pi * hertz * np.arange(round(seconds * rate)) / rate).astype(np.float32)


def read(audio):
    return np.concatenate(list(read_audio(audio, RATE)))


def heard(samples):
    """The loudest pitch of each second, or 0 where it is silent."""
    seconds = np.split(samples[: len(samples) // RATE * RATE], len(samples) // RATE)
    return [int(np.abs(np.fft.rfft(own)).argmax()) if own[2000:-2000].std() > 0.01 else 0 for own in seconds]


def wav(channels):
    data = io.BytesIO()
    with wave.open(data, "wb") as file:
        file.setparams((channels.shape[1], 2, RATE, 0, "NONE", ""))
        file.writeframes((channels * 30_000).astype("<i2").tobytes())
    return data.getvalue()


def add_audio(container, track, samples, start=0.0):
    rate, layout = track.codec_context.rate, track.codec_context.layout
    for at in range(0, len(samples), 1600):
        block = np.repeat(samples[None, at : at + 1600], layout.nb_channels, axis=1)
        frame = av.AudioFrame.from_ndarray(block, format="flt", layout=layout.name)
        frame.sample_rate, frame.time_base, frame.pts = rate, Fraction(1, rate), round(start * rate) + at
        container.mux(track.encode(frame))


def encoded(samples, form, codec, rate=RATE, layout="mono"):
    data = io.BytesIO()
    with av.open(data, "w", form) as container:
        track = container.add_stream(codec, rate, layout=layout)
        add_audio(container, track, samples)
        container.mux(track.encode())
    return data.getvalue()


def test_title_that_is_not_utf8():
    title = b"INFOINAM\x06\x00\x00\x00Caf\xe9\x00\x00"
    data = wav(tone(2)[:, None])
    data = data[:36] + b"LIST" + len(title).to_bytes(4, "little") + title + data[36:]
    assert heard(read(data[:4] + (len(data) - 8).to_bytes(4, "little") + data[8:])) == [440, 440]


@pytest.mark.filterwarnings("ignore:.*damaged")
@pytest.mark.parametrize(("form", "codec"), [("mp3", "libmp3lame"), ("adts", "aac")])
@pytest.mark.parametrize(("rate", "layout"), [(RATE, "mono"), (32_000, "stereo")])
def test_joined_files_may_differ_in_rate_and_channels(form, codec, rate, layout):
    data = encoded(tone(2), form, codec) + encoded(tone(2, 880, rate), form, codec, rate, layout)
    samples = read(data + bytes(5000))
    assert (heard(samples), len(samples) / RATE) == ([440, 440, 880, 880], pytest.approx(4.2, abs=0.25))


def test_file_that_is_cut_off_gives_what_it_has():
    data = encoded(tone(6) + np.random.default_rng(0).normal(0, 0.01, 6 * RATE).astype(np.float32), "flac", "flac")
    with pytest.warns(UserWarning, match="damaged or cut off"):
        assert heard(read(data[: len(data) * 3 // 5])) == [440] * 3


def test_damaged_stretch_stays_as_silence():
    noise = np.random.default_rng(0).normal(0, 0.01, 8 * RATE).astype(np.float32)
    data = bytearray(encoded(np.append(tone(4), tone(4, 880)) + noise, "flac", "flac"))
    data[len(data) * 3 // 10 : len(data) * 9 // 20] = bytes(len(data) * 9 // 20 - len(data) * 3 // 10)
    with pytest.warns(UserWarning, match="damaged"):
        samples = read(bytes(data))
    assert (heard(samples)[4:], len(samples)) == ([880] * 4, pytest.approx(8 * RATE, abs=100))


def video(tracks):
    """Eight seconds long. Each track is a list of starts with their samples, and the last is the default one."""
    data = io.BytesIO()
    with av.open(data, "w", "matroska") as container:
        picture = container.add_stream("mpeg4", 1, width=32, height=32)
        audio = [container.add_stream("pcm_s16le", RATE, layout="mono") for _ in tracks]
        audio[-1].disposition = av.stream.Disposition.default
        for _ in range(8):
            container.mux(picture.encode(av.VideoFrame(32, 32, "yuv420p")))
        for track, stretches in zip(audio, tracks, strict=True):
            for start, samples in stretches:
                add_audio(container, track, samples, start)
        container.mux(picture.encode())
    return data.getvalue()


def test_times_and_track_are_the_players():
    assert heard(read(video([[(4, tone(2))]]))) == [0, 0, 0, 0, 440, 440]
    with pytest.warns(UserWarning, match=r"2\.00 s without audio"):
        assert heard(read(video([[(0, tone(1)), (3, tone(1, 880))]]))) == [440, 0, 0, 880]
    assert heard(read(video([[(0, tone(2))], [(0, tone(2, 880))]]))) == [880, 880]


@pytest.mark.parametrize("gains", [[1, -1], [0, 0, 1], [0, 0, 0, 1, 0, 0], [0] * 8 + [1], [1, 1]])
def test_speech_on_any_channel_is_heard(gains):
    assert heard(read(wav(tone(2)[:, None] * gains))) == [440, 440]


def test_file_without_audio_is_refused():
    with pytest.raises(ValueError, match="the input as audio"):
        read(b"RIFF and then nothing that makes sense")


@pytest.mark.parametrize("plan", [RECORDED, live_plan(1.8), live_plan(0.04)])
@pytest.mark.parametrize("seconds", [0, 1, 31, 47.3])
def test_windows_give_each_frame_once(plan, seconds):
    samples = np.arange(round(seconds * 100), dtype=np.float32)
    cut = windows(np.array_split(samples, 17), plan, rate=100, frame_duration=0.02)
    assert np.concatenate([window.samples[::2][window.frames] for window in cut]).tolist() == samples[::2].tolist()


@pytest.mark.parametrize("shift", [-2, -1, 0, 1, 2])
@pytest.mark.parametrize("seam", range(8, 24))
def test_windows_that_time_labels_differently_neither_double_nor_lose_any(seam, shift):
    spoken = "...a.b..cc.d.d...e.ff.g..h...i.j....k...."
    path = np.array([".abcdefghijk".index(sign) for sign in spoken])
    first, second = np.eye(12)[path], np.eye(12)[np.roll(path, shift)][2:]
    heard = [(Window(None, slice(0, seam)), first), (Window(None, slice(seam - 2, None)), second)]
    best = np.concatenate([logits for _, logits in joined(heard, blank=0)]).argmax(axis=1)
    assert len(best) == len(path)
    assert "".join(".abcdefghijk"[label] for label, _ in itertools.groupby(best) if label) == "abcddefghijk"


def test_only_models_with_a_mask_get_padded_batches():
    heard_windows = [Window(np.zeros(size), slice(None)) for size in (10, 10, 9, 3, 10, 10, 10, 10, 10)]
    sizes = [[len(batch) for batch in batches(heard_windows, 40, takes_padding)] for takes_padding in (False, True)]
    assert sizes == [[2, 1, 1, 4, 1], [4, 4, 1]]
