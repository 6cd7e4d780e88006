"""The `medssl` command. Each command imports its workflow when it runs, which keeps `--help` quick."""

import atexit
import gc
import sys

import typer

from medssl.cli import evaluation, exports, imports, locking, practice, projects, readers, runs, site, users
from medssl.errors import MedsslError, safe_message

# Typer's own tracebacks print local variables, which may hold patient identifiers.
app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

app.command()(projects.demo)
app.command()(projects.init)
app.command()(projects.serve)
app.add_typer(users.app, name="user")

app.command("import")(imports.import_cases)
app.command()(imports.import_labels)
app.command()(imports.import_outcomes)
app.command()(imports.import_columns)
app.command()(imports.drop_columns)
app.command("practice")(practice.practice_cases)
app.command()(locking.lock)

app.command()(readers.progress)

app.command()(runs.train)
app.command()(runs.report)
app.command("round")(runs.start_round)
app.command("follow-up")(runs.follow_up)
app.command()(runs.agreement)
app.command()(evaluation.evaluate)
app.command()(runs.predict)
app.command()(runs.benchmark)

app.command()(exports.export)
app.command()(exports.withdraw)
app.command()(site.remove_case)

app.command()(site.worker)
app.command()(site.check_device)
app.command()(site.move)
app.command()(site.check)
app.command()(site.backup)
app.command()(site.restore)


@app.callback()
def medssl() -> None:
    """Label lung nodules, measure the bias in what gets labelled, and train a model that corrects it."""


def main() -> None:
    """Run the command line, and turn a refusal into one line and a failing exit status."""
    # A Windows console or pipe may have no φ.
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    # The libraries and a large study are millions of lasting objects, and a full collection goes through them all.
    gc.set_threshold(700, 10, 100)
    # Python would make several more as it exits.
    atexit.register(gc.freeze)
    try:
        app(prog_name="medssl")
    except (MedsslError, MemoryError, OSError) as error:
        sys.exit(f"Error: {safe_message(error)}")
