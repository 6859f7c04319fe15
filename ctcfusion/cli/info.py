"""`ctcfusion info`."""

from pathlib import Path
from typing import Any

import click

from ctcfusion.cli.decoders import open_decoder
from ctcfusion.cli.options import PATH, how_labels_are_read, reading_options

_LIKELIEST = 12
_MODEL_SUFFIXES = {".arpa", ".bin", ".binary", ".klm", ".lm", ".trie", ".gz", ".bz2", ".xz", ".zst"}
_MODEL_SIGNS = (b"mmap lm", b"\\data\\")


@click.command()
@click.argument("file", type=PATH)
@click.option("--labels", type=PATH, help="With a language model: show how a decoder with these labels reads it.")
@reading_options
@click.option("--text", type=PATH, help="With a language model: sentences, for their perplexity and unknown words.")
def info(file: Path, labels: Path | None, text: Path | None, **options: Any) -> None:
    """Say how FILE is read: a language model, a label file, a saved decoder, or emissions.

    \b
    Examples:
      ctcfusion info vocab.json
      ctcfusion info model.bin --labels vocab.json --text dev.txt
    """
    from ctcfusion.formats.emissions import holds_emissions

    is_model = file.is_file() and _is_model(file)
    if not is_model and (labels or text):
        raise click.UsageError("--labels and --text are for a language model")
    if is_model:
        lines = _describe_model(file, labels, text, how_labels_are_read(options))
    elif holds_emissions(file):
        lines = _describe_emissions(file)
    else:
        lines = open_decoder({"labels": [file], **options}, None)._description
    click.echo("\n".join(lines))


def _is_model(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(1 << 12)
    return path.suffix.lower() in _MODEL_SUFFIXES or any(sign in start for sign in _MODEL_SIGNS)


def _describe_model(path: Path, labels: Path | None, text: Path | None, reading: dict[str, Any]) -> list[str]:
    from ctcfusion import LanguageModel, build_decoder
    from ctcfusion.lm.perplexity import perplexity, predict
    from ctcfusion.lm.unknown_words import novelty

    model = LanguageModel(path)
    (source,) = model._sources
    ngrams = source.require_ngrams("be described")
    lines = build_decoder(labels, model, **reading)._description if labels else [source.description]
    lines += [
        f"n-grams by order: {', '.join(f'{count:,}' for count in ngrams.counts)}",
        f"likeliest words: {' '.join(list(source.likeliest_words)[:_LIKELIEST]) or 'it has no word strings'}",
        f"log10 probability of <unk>: {ngrams.unknown_score:.2f}; of any new word: {novelty(ngrams):.2f}",
    ]
    if text:
        log10, is_known = predict([source], text)
        lines.append(f"on {text}: perplexity {perplexity(log10):,.1f}, {(~is_known).sum():,} unknown words")
    return lines


def _describe_emissions(path: Path) -> list[str]:
    from ctcfusion.formats.emissions import EmissionFiles
    from ctcfusion.runtime.logits import shape_of

    shapes = [shape_of(logits)[-2:] for logits in EmissionFiles(path).values()]
    columns = " or ".join(map(str, sorted({shape[-1] for shape in shapes})))
    return [f"{len(shapes):,} utterances, {sum(shape[0] for shape in shapes):,} frames of {columns} values"]
