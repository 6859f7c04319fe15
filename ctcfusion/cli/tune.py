"""`ctcfusion tune`."""

from pathlib import Path
from typing import Any, Literal

import click

from ctcfusion.cli.inputs import matched_references, naming_utterances, open_inputs
from ctcfusion.cli.options import PATH, decoder_options, frame_option
from ctcfusion.cli.outputs import check_folder, check_output
from ctcfusion.tuning.grid import AXES

_AXES = [f"{name}s" for name in AXES]


class _Values(click.ParamType):
    name = "list"

    def convert(self, value: Any, parameter: Any, context: Any) -> list[float]:
        try:
            if ":" in value:
                first, last, count = value.split(":")
                values = _evenly_spaced(float(first), float(last), int(count))
            else:
                values = [float(item) for item in value.replace(",", " ").split()]
        except ValueError:
            self.fail(f"{value!r} is neither numbers such as 0.3,0.5,0.7 nor FIRST:LAST:COUNT", parameter, context)
        return [int(item) if item.is_integer() else item for item in values]


def _evenly_spaced(first: float, last: float, count: int) -> list[float]:
    import numpy as np

    return np.linspace(first, last, count).round(6).tolist()


def _axis_options(command: Any) -> Any:
    for axis in reversed(_AXES):
        text = f"Values of {axis[:-1].replace('_', '-')} to try: 0.3,0.5,0.7 or FIRST:LAST:COUNT."
        command = click.option(f"--{axis.replace('_', '-')}", type=_Values(), help=text)(command)
    return command


@click.command()
@click.argument("emissions", type=PATH)
@click.argument("references", type=PATH)
@decoder_options
@frame_option
@_axis_options
@click.option(
    "--metric",
    type=click.Choice(["wer", "cer"], case_sensitive=False),
    help="The rate to minimise. By default, the one that eval leads with.",
)
@click.option("--save", type=PATH, help="A folder for the tuned decoder.")
@click.option("--csv", type=PATH, help="A file for the table of all points.")
@click.option("--json", type=PATH, help="A file for the whole result.")
@click.option("--plot", type=PATH, help="A .png, .svg or .pdf file for the heat map.")
def tune(
    emissions: Path, references: Path, metric: Literal["wer", "cer"] | None, save: Path | None, **options: Any
) -> None:
    """Find the alpha and beta that give the fewest errors on EMISSIONS, or on audio with --model.

    REFERENCES is as for eval. Alphas or betas that are not given are searched for. Without either, the weights
    are left to set themselves unless others are better by more than noise.

    \b
    Examples:
      ctcfusion tune dev.npz dev.tsv --labels vocab.json --lm model.arpa --save tuned
      ctcfusion tune dev.npz dev.tsv --decoder tuned --alphas 0.1:1:10 --betas=-1,0,1 --plot grid.png
    """
    import ctcfusion
    from ctcfusion.tuning.heat_map import import_matplotlib

    reports = {name: options.pop(name) for name in ("csv", "json", "plot")}
    for report in reports.values():
        check_output(report, emissions, references, *options.values())
    check_folder(save)
    if reports["plot"]:  # a missing package should show now, and not after the search
        import_matplotlib("figure")
    utterances, decoder = open_inputs([emissions], options)
    wanted = matched_references(references, utterances)
    axes = {axis: options[axis] for axis in _AXES}
    with naming_utterances(utterances):
        result = ctcfusion.tune(decoder, utterances.values(), wanted, metric=metric, pool=options["workers"], **axes)
    click.echo(result)
    if save:
        result.tuned_decoder().save_to_dir(save)
    for name, write in (("csv", result.to_csv), ("json", result.to_json), ("plot", result.plot)):
        if reports[name]:
            write(reports[name])
