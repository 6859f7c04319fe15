"""`ctcfusion eval`."""

from pathlib import Path
from typing import Any

import click

from ctcfusion.cli import shared


@click.command("eval")
@click.argument("emissions", type=shared.PATH)
@click.argument("references", type=shared.PATH)
@shared.decoder_options()
@click.option("--top", type=click.IntRange(min=0), default=10, show_default=True, help="Errors listed of each kind.")
def evaluate(emissions: Path, references: Path, top: int, **options: Any) -> None:
    """Print the WER, the CER and the commonest errors on EMISSIONS.

    REFERENCES is TSV, CSV, a Kaldi text file or a NeMo manifest. Case and punctuation do not count.

    \b
    Examples:
      ctcfusion eval test.npz test.tsv --decoder tuned
      ctcfusion eval logits/ manifest.jsonl --labels tokens.txt --lm model.bin --alpha 0.3
    """
    from ctcfusion.formats.emissions import EmissionFiles
    from ctcfusion.metrics import confusions, error_counts, normalise

    files = EmissionFiles(emissions)
    wanted = [normalise(text) for text in shared.matched_references(references, files)]
    if not any(wanted):
        raise ValueError(f"The references in {references} have no words")
    decoder = shared.open_decoder(options)
    with shared.naming_utterances(files):
        texts = decoder.decode_many(files.values(), options["workers"], **shared.search_options(options))
        written = [normalise(text) for text in shared.with_progress(texts, len(files))]
    click.echo(f"{len(files)} utterances: {error_counts(written, wanted, str)}")
    errors = confusions(written, wanted).most_common()
    kinds = {
        "Substitutions (reference -> transcript)": [(f"{a} -> {b}", count) for (a, b), count in errors if a and b],
        "Deletions": [(a, count) for (a, b), count in errors if not b],
        "Insertions": [(b, count) for (a, b), count in errors if not a],
    }
    for title, rows in kinds.items():
        if rows[:top]:
            click.echo("\n".join(["", title, *(f"{count:6}  {words}" for words, count in rows[:top])]))
