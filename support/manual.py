"""Running the manual's examples as they are written."""

import re
import shlex

from typer.testing import CliRunner

from medssl import cli
from sample_data import study
from support.commands import ROOT

PROGRAMS = {"medssl ": cli.app, "python -m sample_data.study ": study.app}


def code_blocks(page: str, language: str) -> list[str]:
    """Return a page's fenced blocks in one language."""
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.DOTALL)


def run_commands(block: str) -> str:
    """Run each command of a shell block in this process, and return a transcript."""
    transcript = ""
    for line in block.splitlines():
        if not line or line.startswith("#"):
            continue
        (program,) = filter(line.startswith, PROGRAMS)
        arguments = shlex.split(line.removeprefix(program), comments=True)
        result = CliRunner().invoke(PROGRAMS[program], arguments, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        transcript += f"$ {line}\n{result.output}"
    return transcript
