"""What a project does unasked."""

from medssl.store.project import Project


def tick(project: Project) -> None:
    """Every worker calls this every two seconds, so two calls may overlap."""
