"""The manual's code and the examples run as they are written."""

import importlib.util
import re
import shlex
import shutil
import subprocess
import sys

import pytest
from conftest import DATA, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NEEDS = {"dask_cluster": ["distributed"], "rescoring": ["transformers"], "transcribe": ["transformers", "av"]}


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text("utf-8"))


def run(folder, *args):
    shutil.copytree(DATA, folder / "data", dirs_exist_ok=True)
    result = subprocess.run([sys.executable, *args], cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_python_blocks(page, tmp_path):
    has_models = all(map(importlib.util.find_spec, ["torch", "transformers", "av"]))
    code = [block for block in blocks(page, "python") if has_models or not block.startswith("# Needs torch")]
    assert run(tmp_path, "-c", "\n".join(code)).strip()


def test_commands(tmp_path):
    for line in "".join(blocks(ROOT / "docs" / "command-line.md", "console")).splitlines():
        run(tmp_path, "-m", *shlex.split(line)[1:])
    assert "THE OLD" in (tmp_path / "subtitles" / "sample-00.srt").read_text()
    assert (tmp_path / "tuned" / "alphabet.json").exists()


@pytest.mark.parametrize("name", ["quickstart", "grid_search", "voice_commands", *NEEDS])
def test_examples(name, tmp_path):
    """Those that need transformers download their models from the Hugging Face hub."""
    if missing := [package for package in NEEDS.get(name, ()) if not importlib.util.find_spec(package)]:
        pytest.skip(f"needs {', '.join(missing)}")
    assert re.search("WER|THE OLD|(?s:kitchen.*attic.*not a command)", run(tmp_path, ROOT / "examples" / f"{name}.py"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, _, anchor in (link.partition("#") for link in re.findall(r"\]\(([^):]+)\)", page.read_text("utf-8"))):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text("utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings], anchor
