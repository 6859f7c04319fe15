"""`ctcfusion convert`."""

from pathlib import Path

import click

from ctcfusion.cli.options import PATH
from ctcfusion.cli.outputs import check_output


def names_arpa(path: Path) -> bool:
    return ".arpa" in map(str.lower, path.suffixes[-2:]) and path.suffix.lower() not in (".bin", ".binary")


@click.command()
@click.argument("arpa", type=PATH)
@click.argument("binary", type=PATH)
def convert(arpa: Path, binary: Path) -> None:
    """Turn ARPA, compressed or not, into a KenLM probing BINARY, which opens at once.

    \b
    Example:
      ctcfusion convert model.arpa.gz model.bin
    """
    from ctcfusion import LanguageModel

    check_output(binary, arpa)
    if names_arpa(binary):
        raise click.UsageError(f"{binary} is named as an ARPA file; the binary to write comes second")
    LanguageModel(arpa).save_binary(binary)
