"""What a project amounts to, for comparing it with a copy."""

from medssl.store import schema
from support.commands import ARRAYS, medssl


def write_outputs(folder, out, cases=ARRAYS / "cases.csv", images=ARRAYS / "images.npz"):
    """The three exports, the report, and predictions for some cases."""
    out.mkdir()
    tables = [word for name in ("labels", "log", "predictions") for word in (f"--{name}", out / f"{name}.csv")]
    medssl("export", folder, *tables)
    medssl("predict", folder, cases, "--images", images, "--out", out / "new.csv")
    (out / "report.json").write_text(medssl("report", folder, "--json").stdout, "utf-8")
    return {path.name: path.read_bytes() for path in out.iterdir()}


def rows_by_table(project):
    """Without the tables that copying a project changes."""
    tables = [table for table in schema.metadata.sorted_tables if table.name not in ("activity", "ownership")]
    with project.database.reading() as connection:
        return {each.name: connection.execute(each.select().order_by(*each.primary_key)).all() for each in tables}
