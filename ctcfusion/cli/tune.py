"""`ctcfusion tune`."""

from pathlib import Path
from typing import Any, Literal

import click

from ctcfusion.cli import shared
from ctcfusion.tuning.grid import AXES

_AXES = [f"{name}s" for name in AXES]


class _Values(click.ParamType):
    name = "list"

    def convert(self, value: Any, parameter: Any, context: Any) -> list[float]:
        try:
            if ":" in value:
                first, last, count = value.split(":")
                steps = max(int(count) - 1, 1)
                values = [
                    round(float(first) + (float(last) - float(first)) * at / steps, 6) for at in range(int(count))
                ]
            else:
                values = [float(item) for item in value.replace(",", " ").split()]
        except ValueError:
            self.fail(f"{value!r} is neither numbers such as 0.3,0.5,0.7 nor FIRST:LAST:COUNT", parameter, context)
        return [int(item) if item.is_integer() else item for item in values]


def _axis_options(command: Any) -> Any:
    for axis in reversed(_AXES):
        text = f"Values of {axis[:-1].replace('_', '-')} to try: 0.3,0.5,0.7 or FIRST:LAST:COUNT."
        command = click.option(f"--{axis.replace('_', '-')}", type=_Values(), help=text)(command)
    return command


@click.command()
@click.argument("emissions", type=shared.PATH)
@click.argument("references", type=shared.PATH)
@shared.decoder_options(with_weights=False)
@_axis_options
@click.option(
    "--metric", type=click.Choice(["wer", "cer"], case_sensitive=False), default="wer", help="The rate to minimise."
)
@click.option("--save", type=shared.PATH, help="A folder for the tuned decoder.")
@click.option("--csv", type=shared.PATH, help="A file for the table of all points.")
@click.option("--json", type=shared.PATH, help="A file for the whole result.")
@click.option("--plot", type=shared.PATH, help="A .png, .svg or .pdf file for the heat map.")
def tune(emissions: Path, references: Path, metric: Literal["wer", "cer"], save: Path | None, **options: Any) -> None:
    """Find the alpha and beta that give the fewest errors on EMISSIONS.

    REFERENCES is TSV, CSV, a Kaldi text file or a NeMo manifest. Alphas or betas that are not given are
    searched for.

    \b
    Examples:
      ctcfusion tune dev.npz dev.tsv --labels vocab.json --lm model.arpa --save tuned
      ctcfusion tune dev.npz dev.tsv --decoder tuned --alphas 0.1:1:10 --betas=-1,0,1 --plot grid.png
    """
    import ctcfusion
    from ctcfusion.formats.emissions import EmissionFiles

    reports = {name: options.pop(name) for name in ("csv", "json", "plot")}
    for report in filter(None, reports.values()):  # found out now, and not after the search
        shared.refuse_overwriting(report, emissions, references, *options.values())
        if not report.resolve().parent.is_dir():
            raise FileNotFoundError(f"Cannot write {report}: there is no folder {report.parent}")
    if reports["plot"]:
        import ctcfusion.tuning.heat_map
    files = EmissionFiles(emissions)
    wanted, decoder = shared.matched_references(references, files), shared.open_decoder(options)
    arguments = {axis: options[axis] for axis in _AXES} | shared.search_options(options)
    with shared.naming_utterances(files):
        result = ctcfusion.tune(decoder, files.values(), wanted, metric=metric, pool=options["workers"], **arguments)
    click.echo(result)
    if save:
        result.tuned_decoder().save_to_dir(save)
    for name, write in (("csv", result.to_csv), ("json", result.to_json), ("plot", result.plot)):
        if reports[name]:
            write(reports[name])
