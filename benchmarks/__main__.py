"""Runs the benchmarks, prints their tables, and can write them into a page."""

import functools
import tempfile
from pathlib import Path

import click

from benchmarks import confidence, curve, features, shapes, starting, tuning
from benchmarks.sets import DataSet
from ctcfusion import LanguageModel, precompile

SMALL_LM = Path(__file__).parent.parent / "data" / "books3-small.arpa.gz"
PARTS = ("defaults", "curve", "costs", "hotwords", "confidence", "long", "shapes", "tuning", "start", "arpa")
FILE = click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path)


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--lm", type=FILE, help="A probing binary. By default, the sample model.")
@click.option("--arpa", type=FILE, help="The same model as ARPA text, to time loading it.")
@click.option("--layout", type=FILE, multiple=True, help="The same model in another binary layout.")
@click.option("--only", type=click.Choice(PARTS), multiple=True)
@click.option("--chart", type=click.Path(path_type=Path), default="wer-against-time.png", show_default=True)
@click.option("--page", type=FILE, help="A Markdown file whose marked tables are to be replaced.")
def main(folder, lm, arpa, layout, only, chart, page):
    """Measure on the sets in FOLDER. Most tables use the largest set with character labels."""
    precompile()
    with tempfile.TemporaryDirectory() as scratch:
        small = Path(scratch, "books3-small.bin")
        LanguageModel(SMALL_LM).save_binary(small)
        data_sets = [DataSet(path, lm or small) for path in folder.glob("*.npz")]
        data_sets.sort(key=lambda data: (data.alphabet.is_bpe, -len(data.references)))
        if not data_sets:
            raise click.UsageError(f"{folder} has no .npz files")
        first = data_sets[0]
        largest_of_each_kind = list({data.alphabet.is_bpe: data for data in reversed(data_sets)}.values())[::-1]
        rows = functools.cache(
            lambda data: curve.measure(
                data, curve.DEFAULTS if data is not first or data.alphabet.is_bpe else curve.CURVES
            )
        )

        def draw_curve():
            curve.draw(rows(first), f"{first.name} with {first.lm.name}", chart)
            return curve.curve_table(rows(first))

        parts = {
            "defaults": lambda: curve.defaults_table({data.name: rows(data) for data in data_sets}),
            "curve": draw_curve,
            "costs": lambda: features.costs(first, layout, small),
            "hotwords": lambda: features.hotwords(first),
            "confidence": lambda: confidence.confidence(data_sets),
            "long": lambda: features.long_input(first),
            "shapes": lambda: shapes.shapes(largest_of_each_kind),
            "tuning": lambda: tuning.tuning(first),
            "start": lambda: starting.first_transcript(first),
            "arpa": lambda: starting.arpa_loading(arpa or SMALL_LM),
        }
        for name in only or PARTS:
            text = parts[name]()
            click.echo(f"\n## {name}\n\n{text}")
            if page:
                before, marker, rest = page.read_text("utf-8").partition(f"<!-- {name} -->\n")
                page.write_text(f"{before}{marker}{text}\n{rest[rest.index('<!-- end -->') :]}", "utf-8")


if __name__ == "__main__":
    main()
