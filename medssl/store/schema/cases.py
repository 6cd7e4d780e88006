"""Cases, and the imports that brought them."""

import sqlalchemy as sa

from medssl.store.schema import metadata

imports = sa.Table(
    "imports",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("at", sa.DateTime, nullable=False),
    sa.Column("kind", sa.Text, nullable=False),
    # The value of 16-bit pictures that is stored as 255. It is the same throughout a project.
    sa.Column("picture_white", sa.Integer),
)

cases = sa.Table(
    "cases",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("case_id", sa.Text, nullable=False, unique=True),
    sa.Column("patient", sa.Text, nullable=False),
    sa.Column("import_id", sa.ForeignKey("imports.id"), nullable=False),
    sa.Column("crop_file", sa.Text, nullable=False),
    sa.Column("crop_digest", sa.Text, nullable=False),
    sa.Column("geometry", sa.JSON, nullable=False),
    sa.Column("kept", sa.JSON, nullable=False),
    # Where the whole scan was, sealed with the project's key.
    sa.Column("scan", sa.Text),
    # Known only for a synthetic case. No model reads it.
    sa.Column("synthetic_truth", sa.Text),
    # Keyed hashes of the case's scan, header's patient and file's name. By these a withdrawn case is known
    # when it comes again under another id, so withdrawal leaves them, `patient` and `crop_digest` as they are.
    sa.Column("aliases", sa.JSON),
    # A withdrawn case keeps its number, so that the log stays whole. It has no image and no row in the queue.
    sa.Column("withdrawn_at", sa.DateTime),
    # It was withdrawn alone, while its patient stays. Its hashes keep nothing out of later imports.
    sa.Column("removed", sa.Boolean, nullable=False, server_default=sa.false()),
    # The keyed hash of the DICOM study, where the patient came from a header. It becomes the patient if that
    # header's id proves to be shared.
    sa.Column("study", sa.Text),
)

# DICOM Patient IDs that name nobody, since many people's studies have them.
shared_patient_ids = sa.Table("shared_patient_ids", metadata, sa.Column("pseudonym", sa.Text, primary_key=True))
