"""Prints the required packages, and those of the extras named, each pinned to its lowest declared version."""

import sys
import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
extras = [requirement for name in sys.argv[1:] for requirement in project["optional-dependencies"][name]]
print(*(requirement.partition(",")[0].replace(">=", "==") for requirement in [*project["dependencies"], *extras]))
