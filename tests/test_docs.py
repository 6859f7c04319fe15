"""The manual's code and the examples run as they are written."""

import importlib.util
import re
import shlex
import shutil
import subprocess
import sys

import pytest
from conftest import DATA, ROOT

import ctcfusion

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NEEDS = {
    "dask_cluster": ["distributed"],
    "lines_of_text": ["rapidocr", "onnxruntime"],
    "rescoring": ["transformers"],
    "transcribe": ["transformers", "av"],
}
BLOCKS_NEED = {
    "# Needs text2num": ["text_to_num"],
    "# Needs torch": ["torch", "transformers", "av"],
    "# Needs rapidocr": NEEDS["lines_of_text"],
}


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text("utf-8"))


def run(folder, *args):
    shutil.copytree(DATA, folder / "data", dirs_exist_ok=True)
    result = subprocess.run([sys.executable, *args], cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_python_blocks(page, tmp_path):
    skipped = tuple(start for start, needs in BLOCKS_NEED.items() if not all(map(importlib.util.find_spec, needs)))
    code = [block for block in blocks(page, "python") if not block.startswith(skipped)]
    assert run(tmp_path, "-c", "\n".join(code)).strip()


def test_commands(tmp_path):
    for line in "".join(blocks(ROOT / "docs" / "command-line.md", "console")).splitlines():
        run(tmp_path, "-m", *shlex.split(line)[1:])
    assert "THE OLD" in (tmp_path / "subtitles" / "sample-00.srt").read_text()
    assert (tmp_path / "tuned" / "alphabet.json").exists()


@pytest.mark.parametrize("name", ["quickstart", "grid_search", "voice_commands", "live_service", *NEEDS])
def test_examples(name, tmp_path):
    """Those that need transformers download their models from the Hugging Face hub."""
    if missing := [package for package in NEEDS.get(name, ()) if not importlib.util.find_spec(package)]:
        pytest.skip(f"needs {', '.join(missing)}")
    expected = "WER|THE OLD|(?s:kitchen.*attic.*not a command)|(?s:Monday morning.*KLO-20417-BI)"
    assert re.search(expected, run(tmp_path, ROOT / "examples" / f"{name}.py"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, _, anchor in (link.partition("#") for link in re.findall(r"\]\(([^):]+)\)", page.read_text("utf-8"))):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text("utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings], anchor


def test_api_page_has_every_public_name_and_option():
    page = (ROOT / "docs" / "api.md").read_text("utf-8")
    assert [name for name in (*ctcfusion.__all__, *ctcfusion.SearchOptions._fields) if f"`{name}" not in page] == []
