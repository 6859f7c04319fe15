"""Runs the benchmarks, prints their tables, and can write them into a page."""

import functools
import tempfile
from pathlib import Path

import click

from benchmarks import (
    chapter,
    coefficients,
    confidence,
    ctcdecode,
    curve,
    features,
    heuristics,
    hotwords,
    hugging_face,
    live,
    orders,
    search_errors,
    shapes,
    starting,
    suite,
    training,
    transcripts,
    tuning,
)
from benchmarks.sets import DataSet
from ctcfusion import LanguageModel, precompile

SMALL_LM = Path(__file__).parent.parent / "data" / "books3-small.arpa.gz"
ANY_DATA = ("defaults", "curve", "costs", "long", "shapes", "tuning", "start", "arpa")
FULL_DATA = (
    "suite",
    "lines",
    "noise",
    "coefficients",
    "search-errors",
    "heuristics",
    "small-models",
    "orders",
    "hotwords",
    "names",
    "confidence",
    "transcripts",
    "book",
    "transcribing",
    "live-audio",
    "day",
    "processor",
    "ctcdecode",
    "training",
    "rescoring",
)
RESCORERS = ("HuggingFaceTB/SmolLM2-135M",)
FILE = click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path)
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command()
@click.argument("folder", type=FOLDER)
@click.option("--lm", type=FILE, help="A probing binary. By default, the sample model.")
@click.option("--arpa", type=FILE, help="The same model as ARPA text, to time loading it.")
@click.option("--layout", type=FILE, multiple=True, help="The same model in another binary layout.")
@click.option("--kenlm", type=FOLDER, default=".", help="The folder of lmplz and build_binary.")
@click.option("--only", type=click.Choice(ANY_DATA + FULL_DATA), multiple=True)
@click.option("--chart", type=click.Path(path_type=Path), default="wer-against-time.png", show_default=True)
@click.option("--page", type=FILE, help="A Markdown file whose marked tables are to be replaced.")
def main(folder, lm, arpa, layout, kenlm, only, chart, page):
    """Measure on the sets in FOLDER. Most tables use dev-other, or else the largest set with character labels."""
    precompile()
    with tempfile.TemporaryDirectory() as scratch:
        small = Path(scratch, "books3-small.bin")
        LanguageModel(SMALL_LM).save_binary(small)
        coffee = orders.Orders(folder / "wav2vec2-coffee.npz", lm or small)
        data_sets = [DataSet(path, coffee.lm) for path in folder.glob("*.npz")]
        if coffee.path.exists():
            data_sets = [data for data in data_sets if data.name in suite.SPEECH]
        suite_rows = functools.cache(lambda: suite.suite_rows(folder, coffee.lm, small, Path(scratch)))
        data_sets.sort(key=lambda data: (data.alphabet.is_bpe, "dev-other" not in data.name, -len(data.references)))
        if not data_sets:
            raise click.UsageError(f"{folder} has no .npz files")
        first = data_sets[0]
        accent = DataSet(folder / "wav2vec2-accent.npz", coffee.lm)
        one_of_each_kind = list({data.alphabet.is_bpe: data for data in reversed(data_sets)}.values())[::-1]
        rows = functools.cache(
            lambda data: curve.measure(
                data, curve.DEFAULTS if data is not first or data.alphabet.is_bpe else curve.CURVES
            )
        )

        kinds = functools.cache(lambda: search_errors.kinds_of_search(*one_of_each_kind, accent, coffee, small))

        def draw_curve():
            curve.draw(rows(first), f"{first.name} with {first.lm.name}", chart)
            return curve.curve_table(rows(first))

        def rescore():
            from benchmarks.rescoring import rescoring

            return rescoring(data_sets, RESCORERS)

        parts = {
            "suite": lambda: suite.suite(suite_rows()),
            "coefficients": lambda: coefficients.coefficients(suite_rows()),
            "defaults": lambda: curve.defaults_table({data.name: rows(data) for data in data_sets}),
            "curve": draw_curve,
            "costs": lambda: features.costs(first, layout, small),
            "long": lambda: features.long_input(first),
            "shapes": lambda: shapes.shapes(one_of_each_kind),
            "lines": lambda: shapes.lines(suite_rows()),
            "noise": lambda: shapes.noise(one_of_each_kind),
            "tuning": lambda: tuning.tuning(first),
            "start": lambda: starting.first_transcript(first),
            "arpa": lambda: starting.arpa_loading(arpa or SMALL_LM),
            "search-errors": lambda: search_errors.search_errors(kinds()),
            "heuristics": lambda: heuristics.heuristics(suite_rows(), kinds()),
            "small-models": lambda: search_errors.small_models(first),
            "orders": lambda: orders.orders(coffee, first),
            "hotwords": lambda: hotwords.biasing(one_of_each_kind),
            "names": lambda: hotwords.names_on_lines(suite_rows()),
            "confidence": lambda: confidence.confidence(suite_rows(), coffee, small),
            "transcripts": lambda: transcripts.transcripts(*one_of_each_kind),
            "book": lambda: chapter.book(folder / "chapter"),
            "transcribing": lambda: chapter.transcribing(folder / "chapter"),
            "live-audio": lambda: live.live_audio(folder / "chapter", coffee.lm),
            "day": lambda: live.day(first),
            "processor": lambda: hugging_face.processor(first),
            "ctcdecode": lambda: ctcdecode.ctcdecode(first),
            "training": lambda: training.training(folder / "books-text.txt.xz", kenlm),
            "rescoring": rescore,
        }
        for name in only or ANY_DATA + FULL_DATA * coffee.path.exists():
            text = parts[name]()
            click.echo(f"\n## {name}\n\n{text}")
            if page:
                before, marker, rest = page.read_text("utf-8").partition(f"<!-- {name} -->\n")
                page.write_text(f"{before}{marker}{text}\n{rest[rest.index('<!-- end -->') :]}", "utf-8")


if __name__ == "__main__":
    main()
