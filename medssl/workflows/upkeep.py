"""What a project does unasked."""

from medssl.store.project import Project
from medssl.workflows.housekeeping import keep_house


def tick(project: Project) -> None:
    """Every worker calls this every two seconds, so two calls may overlap."""
    keep_house(project)
