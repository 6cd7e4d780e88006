"""Prints each dependency at exactly its declared lower bound, for `make test-lowest`.

A resolver that is asked for the lowest versions passes over a bound that it cannot install. These pins fail instead.
"""

import shlex
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))["project"]
requirements = project["dependencies"] + project["optional-dependencies"]["pretrained"]
pins = [f"{name}=={bound}" for name, bound in (requirement.split(">=") for requirement in requirements)]
print(shlex.join(pins))
