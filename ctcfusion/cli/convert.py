"""`ctcfusion convert`."""

from pathlib import Path

import click

from ctcfusion.cli import shared


@click.command()
@click.argument("arpa", type=shared.PATH)
@click.argument("binary", type=shared.PATH)
def convert(arpa: Path, binary: Path) -> None:
    """Turn ARPA, compressed or not, into a KenLM probing BINARY, which opens at once.

    \b
    Example:
      ctcfusion convert model.arpa.gz model.bin
    """
    from ctcfusion import LanguageModel

    shared.refuse_overwriting(binary, arpa)
    if ".arpa" in map(str.lower, binary.suffixes[-2:]) and binary.suffix.lower() not in (".bin", ".binary"):
        raise click.UsageError(f"{binary} is named as an ARPA file; the binary to write comes second")
    LanguageModel(arpa).save_binary(binary)
