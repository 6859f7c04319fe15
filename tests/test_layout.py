"""Data flows one way through the package."""

import ast
from pathlib import Path

import pytest

import ctcfusion

ROOT = Path(ctcfusion.__file__).parent.parent

# A part may import only those before it.
PARTS = """
    support files jit text options lm search tables hypothesis runtime alignment rescoring saving acoustic streaming
    decoder building metrics evaluation tuning formats pyctcdecode torchaudio ctcdecode cli
""".split()  # noqa: SIM905


def part_of(module):
    return max((part for part in PARTS if f"{module}.".startswith(f"ctcfusion.{part}.")), key=len, default=None)


def imported_modules(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("part", PARTS)
def test_part_imports_only_from_earlier_ones(part):
    modules = {".".join(path.relative_to(ROOT).with_suffix("").parts): path for path in ROOT.glob("ctcfusion/**/*.py")}
    own = [path for name, path in modules.items() if part_of(name) == part]
    used = {part_of(module) for path in own for module in imported_modules(path.read_text("utf-8"))}
    assert own
    assert used - {None} <= set(PARTS[: PARTS.index(part) + 1])
