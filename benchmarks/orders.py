"""Spoken coffee orders: a closed domain, whose set has slot labels and a grammar in place of transcripts."""

import functools
import gzip
import json
import re
from dataclasses import dataclass

import numpy as np
import yaml

from benchmarks.sets import DataSet
from benchmarks.timing import figure, race, table
from ctcfusion import build_decoder, mix_language_models, train_language_model


@dataclass(frozen=True)
class Orders(DataSet):
    @functools.cached_property
    def sentences(self):
        return gzip.decompress(self.path.with_name("coffee-text.txt.gz").read_bytes()).decode().splitlines()

    @functools.cached_property
    def model(self):
        return train_language_model([f"{sentence.capitalize()}." for sentence in self.sentences], labels=self.labels)

    @property
    def vocabulary(self):
        return sorted(set(" ".join(self.sentences).split()))

    @functools.cached_property
    def pattern(self):
        """The grammar as one regular expression."""
        grammar = yaml.safe_load(self.path.with_name("coffee-grammar.yaml").read_text())["context"]

        def any_of(choices):
            return f"(?:{'|'.join(choice.strip() for choice in choices)})"

        text = any_of(grammar["expressions"]["orderDrink"])
        text = re.sub(r"\[(.*?)\]", lambda choices: any_of(choices[1].split(",")), text)
        return re.sub(r"\$(\w+):\w+", lambda slot: any_of(grammar["slots"][slot[1]]), text)

    def are_right(self, texts):
        """An order is right if the slot values in its text, longest first, are exactly its labels."""
        labelled = json.loads(self.path.with_name("coffee-slots.json").read_text())
        slots = {name: sorted(value.strip().lower() for value in own.values()) for name, own in labelled.items()}
        values = sorted({value for own in slots.values() for value in own}, key=len, reverse=True)
        right = []
        for name, text in zip(self.names, texts, strict=True):
            rest = f" {text.lower()} "
            found = []
            for value in values:
                rest, count = re.subn(f"(?<= ){re.escape(value)}(?= )", "|", rest)
                found += [value] * count
            right.append(sorted(found) == slots[name])
        return np.array(right)

    def error_rate(self, texts):
        return 100 * (1 - self.are_right(texts).mean())

    def quality(self, texts):
        return f"{100 * self.are_right(texts).mean():.1f}% right"


def orders(data, general):
    """`general` is a set of ordinary speech, on which a mixture should do no harm."""
    mixture = mix_language_models([data.lm, data.model])
    decoders = {
        "No language model": build_decoder(data.labels),
        f"`{data.lm.name}`": data.decoder(),
        "Mixed equally with the trained model": data.decoder(mixture),
        "The trained model": build_decoder(data.labels, data.model),
        "The text's words as a lexicon": build_decoder(data.labels, lexicon=data.vocabulary),
        "That lexicon and the trained model": build_decoder(data.labels, data.model, lexicon=data.vocabulary),
        "The grammar as a pattern, and no model": build_decoder(data.labels).with_options(pattern=data.pattern),
    }
    results = race({name: lambda d=d: list(map(d.decode, data.matrices)) for name, d in decoders.items()})
    plain = results["No language model"][0]
    rows = [
        [name, f"{100 * data.are_right(texts).mean():.1f}", figure(time / plain)]
        for name, (time, texts) in results.items()
    ]
    pair = general.decoder(), general.decoder(mixture)
    alone, mixed = race({d: lambda d=d: list(map(d.decode, general.matrices)) for d in pair}).values()
    strict = decoders["The grammar as a pattern, and no model"]
    accepted = [
        np.mean([found[0].confidence > 0.5 for found in strict.decode_beams_batch(None, each.matrices, nbest=1)])
        for each in (data, general)
    ]
    notes = (
        f"On {general.name}, the mixture has a WER of {general.wer(mixed[1]):.2f} against {general.wer(alone[1]):.2f}, "
        f"in {mixed[0] / alone[0]:.2f} times the time. Under the pattern, a confidence above 0.5 accepts "
        f"{accepted[0]:.1%} of the orders and {accepted[1]:.1%} of {general.name}."
    )
    return f"{table(['Knowledge', 'Orders right %', 'Time, beside no model'], rows)}\n\n{notes}"
