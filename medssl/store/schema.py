"""The database's tables. A change to one needs a migration, and `REVISION` set to it."""

import sqlalchemy as sa

from medssl.store.database.dialects import OnSqlite

REVISION = "5"

metadata = sa.MetaData()

imports = sa.Table(
    "imports",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("at", sa.DateTime, nullable=False),
    sa.Column("kind", sa.Text, nullable=False),
    # The value of 16-bit pictures that is stored as 255. It is the same throughout a project.
    sa.Column("picture_white", sa.Integer),
    # The log's last event when the cases joined the queue. Imports of earlier formats have only their time.
    sa.Column("after_event", sa.Integer),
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
    # The project's own copy of the whole scan, which is a `file` of scan_copies.
    sa.Column("scan_file", sa.Text),
)

# The columns that each change of stored cases' metadata concerned, each with the lowest number among those cases.
metadata_versions = sa.Table(
    "metadata_versions",
    metadata,
    sa.Column("version", sa.Integer, primary_key=True),
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("first_case", sa.Integer, nullable=False),
)

# What a case's `kept` was until a version changed it. A case has no row once it is out of use.
earlier_metadata = sa.Table(
    "earlier_metadata",
    metadata,
    sa.Column("version", sa.Integer, primary_key=True),
    sa.Column("case", sa.ForeignKey("cases.id"), primary_key=True),
    sa.Column("kept", sa.JSON, nullable=False),
)

# The files in scans/. One that no case names is still to be erased.
scan_copies = sa.Table(
    "scan_copies",
    metadata,
    sa.Column("file", sa.Text, primary_key=True),
    # A keyed hash by which the scan is known again before it is read whole.
    sa.Column("source_key", sa.Text, nullable=False),
    sa.Column("digest", sa.Text, nullable=False),
    sa.Column("n_bytes", sa.BigInteger, nullable=False),
    # The slices that the source could not give.
    sa.Column("n_unreadable", sa.Integer, nullable=False),
    # Set where the project keeps no scans, and this one was copied in only because a reader asked for it.
    sa.Column("expires_at", sa.DateTime),
)

# What the segmenter found in a CT case. A case has no row until it is measured, and none once it is out of use.
measurements = sa.Table(
    "measurements",
    metadata,
    sa.Column("case", sa.ForeignKey("cases.id"), primary_key=True),
    # The box that holds the outline, at a bit a voxel, deflated.
    sa.Column("mask", sa.LargeBinary, nullable=False),
    # The mask's shape, the mean diameter, and the other fields of a `Measurement`.
    sa.Column("figures", sa.JSON, nullable=False),
    # What a network is told of the nodule.
    sa.Column("features", sa.JSON, nullable=False),
)

# The cases that a worker has failed to measure. The next worker tries again, and a measurement outweighs a row here.
unmeasurable = sa.Table("unmeasurable", metadata, sa.Column("case", sa.ForeignKey("cases.id"), primary_key=True))

# DICOM Patient IDs that name nobody, since many people's studies have them.
shared_patient_ids = sa.Table("shared_patient_ids", metadata, sa.Column("pseudonym", sa.Text, primary_key=True))

# Only for writing. It may hold events that are not yet part of the log, which is `events`.
all_events = sa.Table(
    "events",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("operation", sa.Text, nullable=False, unique=True),
    sa.Column("case", sa.ForeignKey("cases.id"), nullable=False),
    sa.Column("action", sa.Text, nullable=False),
    sa.Column("label", sa.Text),
    sa.Column("reason", sa.Text),
    sa.Column("reader", sa.Text, nullable=False),
    sa.Column("at", sa.DateTime, nullable=False),
    sa.Column("seconds", sa.Double),
    sa.Column("route", sa.Text, nullable=False),
    sa.Column("prediction_visible", sa.Boolean),
    sa.Column("confidence", sa.Text),
    sa.Column("note", sa.Text),
    sa.Column("callipers", sa.JSON),
    sa.Column("undoes", sa.ForeignKey("events.id"), index=True),
    sa.Column("outline_visible", sa.Boolean),
    # The answers to the reading form, by the names of its questions.
    sa.Column("form", sa.JSON(none_as_null=True)),
    sa.Index("ix_events_case_action", "case", "action"),
    # It holds all that a reader's progress is counted from. Their rows lie among everyone's, all through the table.
    sa.Index("ix_events_reader", "reader", "id", "action", "route", "case", "seconds"),
)

# While an import writes its events ahead, one row with the number of the first. It and all later ones are hidden.
unpublished = sa.Table(
    "unpublished", metadata, sa.Column("first_event", sa.Integer, primary_key=True, autoincrement=False)
)
IS_PUBLISHED = all_events.c.id < sa.func.coalesce(
    sa.select(unpublished.c.first_event).scalar_subquery(), sa.literal_column(str(2**31 - 1))
)

# The reading log. PostgreSQL itself hides an import's events, since it takes them all in one transaction.
events = all_events.select().where(OnSqlite(IS_PUBLISHED)).subquery("events")

# Each case's place in the queue, and what the log amounts to, so that no page need replay the log.
queue = sa.Table(
    "queue",
    metadata,
    sa.Column("case", sa.ForeignKey("cases.id"), primary_key=True),
    sa.Column("place", sa.Double, nullable=False),
    # A case is read twice if this is below the project's `double_read`, so raising that only adds cases.
    # The cases with the highest draws are those that each reader repeats.
    sa.Column("second_read_draw", sa.Double, nullable=False),
    sa.Column("n_answers", sa.Integer, nullable=False),
    sa.Column("state", sa.Text, nullable=False, index=True),
    sa.Column("label", sa.Text),
    sa.Index("ix_queue_order", "place", "n_answers", "second_read_draw"),
)

# The case that each tab has open. A row whose time has run out holds nothing.
leases = sa.Table(
    "leases",
    metadata,
    sa.Column("case", sa.ForeignKey("cases.id"), primary_key=True),
    sa.Column("reader", sa.Text, primary_key=True),
    sa.Column("tab", sa.Text, nullable=False),
    sa.Column("until", sa.DateTime, nullable=False),
)

# How far each reader is through the queue. Its columns are the fields of a `Bookmark`.
bookmarks = sa.Table(
    "bookmarks",
    metadata,
    sa.Column("reader", sa.Text, primary_key=True),
    sa.Column("terms", sa.Text, nullable=False),
    sa.Column("last_event", sa.Integer, nullable=False),
    sa.Column("place", sa.Double, nullable=False),
    sa.Column("repeat_cutoff", sa.Double, nullable=False),
    sa.Column("repeats_after", sa.Integer, nullable=False),
    sa.Column("n_reads", sa.Integer, nullable=False),
)

# The cases that teach readers. Such a case has no row in the queue, and no result counts it.
practice_cases = sa.Table(
    "practice_cases",
    metadata,
    sa.Column("case", sa.ForeignKey("cases.id"), primary_key=True),
    sa.Column("reference", sa.Text, nullable=False),
    sa.Column("explanation", sa.Text, nullable=False),
    sa.Column("position", sa.Integer, nullable=False),
    # It is given to nobody any more, but cannot go back into the study.
    sa.Column("retired", sa.Boolean, nullable=False),
    sa.Column("added_at", sa.DateTime, nullable=False),
)

# Who imported outcomes, and when. It names no case, so it outlasts a withdrawal and its numbers are never used again.
outcome_imports = sa.Table(
    "outcome_imports",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("actor", sa.Text, nullable=False),
    sa.Column("at", sa.DateTime, nullable=False),
)

# The diagnoses. A case's newest row is in force, and one without an outcome takes the last one back.
outcomes = sa.Table(
    "outcomes",
    metadata,
    sa.Column("case", sa.ForeignKey("cases.id"), primary_key=True),
    sa.Column("number", sa.ForeignKey("outcome_imports.id"), primary_key=True),
    sa.Column("outcome", sa.Text),
    sa.Column("source", sa.Text),
    sa.Column("date", sa.Date),
)

# Each act of locking cases into the test set.
locks = sa.Table(
    "locks",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("at", sa.DateTime, nullable=False),
    sa.Column("actor", sa.Text, nullable=False),
    sa.Column("choice", sa.Text, nullable=False),
    sa.Column("n_cases", sa.Integer, nullable=False),
)

# The test set. A row is never deleted, and holds nothing that a withdrawal must erase.
locked_cases = sa.Table(
    "locked_cases",
    metadata,
    sa.Column("case", sa.ForeignKey("cases.id"), primary_key=True),
    # Some run had used it before it was locked.
    sa.Column("was_seen", sa.Boolean, nullable=False),
)

# Each look at the test set. Its columns are the fields of a `Look`.
looks = sa.Table(
    "looks",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("operation", sa.Text, nullable=False, unique=True),
    sa.Column("at", sa.DateTime, nullable=False),
    sa.Column("actor", sa.Text, nullable=False),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("run", sa.Integer),
    sa.Column("subject", sa.Text, nullable=False),
    sa.Column("n_cases", sa.Integer, nullable=False),
)

# Each order of the classes that labels have been worked out under. The newest is in force.
scales = sa.Table(
    "scales",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    # From low to high, or empty where the classes have no order.
    sa.Column("classes", sa.JSON, nullable=False),
    sa.Column("after_event", sa.Integer, nullable=False),
)

predictions_seen = sa.Table(
    "predictions_seen",
    metadata,
    sa.Column("reader", sa.Text, primary_key=True),
    sa.Column("case", sa.ForeignKey("cases.id"), primary_key=True),
    sa.Column("at", sa.DateTime, nullable=False),
)

# When each reader was first shown a case's automatic outline. It is no event, so whatever replays the log ignores it.
outlines_seen = sa.Table(
    "outlines_seen",
    metadata,
    sa.Column("reader", sa.Text, primary_key=True),
    sa.Column("case", sa.ForeignKey("cases.id"), primary_key=True),
    sa.Column("at", sa.DateTime, nullable=False),
)

# The digest of the study's instructions, as each reader last read them.
instructions_read = sa.Table(
    "instructions_read",
    metadata,
    sa.Column("reader", sa.Text, primary_key=True),
    sa.Column("digest", sa.Text, nullable=False),
    sa.Column("at", sa.DateTime, nullable=False),
)

runs = sa.Table(
    "runs",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("settings", sa.JSON, nullable=False),
    # Cases and events are only ever added, so their last numbers are a snapshot.
    sa.Column("last_case", sa.Integer, nullable=False),
    sa.Column("last_event", sa.Integer, nullable=False),
    sa.Column("created_at", sa.DateTime, nullable=False),
    sa.Column("alive_at", sa.DateTime, nullable=False),
    sa.Column("progress", sa.JSON, nullable=False),
    sa.Column("result", sa.Text),
    sa.Column("error", sa.Text),
    # Only this worker may change the run. It is empty while the run waits, and under `medssl train`.
    sa.Column("worker", sa.Text),
    sa.Column("n_workers_lost", sa.Integer, nullable=False, server_default="0"),
    # The id of the scale that its labels are worked out under, or zero from before the project had one.
    sa.Column("scale", sa.Integer, nullable=False, server_default="0"),
    sa.Column("metadata_version", sa.Integer, nullable=False, server_default="0"),
    sa.Column("last_outcome", sa.Integer, nullable=False, server_default="0"),
    sa.Column("target", sa.Text, nullable=False, server_default="reads"),
)

# The results whose files are still of an earlier format. Opening the project upgrades them.
outdated_results = sa.Table("outdated_results", metadata, sa.Column("result", sa.Text, primary_key=True))

rounds = sa.Table(
    "rounds",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("started_by", sa.Text, nullable=False),
    sa.Column("started_at", sa.DateTime, nullable=False),
    sa.Column("closed_at", sa.DateTime),
    sa.Column("last_case", sa.Integer, nullable=False),
    sa.Column("last_event", sa.Integer, nullable=False),
    sa.Column("last_outcome", sa.Integer, nullable=False, server_default="0"),
    # Holds which cases were frozen, with their chances and predictions.
    sa.Column("file", sa.Text, nullable=False),
)

round_draws = sa.Table(
    "round_draws",
    metadata,
    sa.Column("round", sa.ForeignKey("rounds.id"), primary_key=True),
    sa.Column("position", sa.Integer, primary_key=True),
    sa.Column("case", sa.ForeignKey("cases.id"), nullable=False),
)

second_reads = sa.Table(
    "second_reads",
    metadata,
    sa.Column("case", sa.ForeignKey("cases.id"), primary_key=True),
    sa.Column("asked_by", sa.Text, nullable=False),
    sa.Column("at", sa.DateTime, nullable=False),
)

run_choices = sa.Table(
    "run_choices",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("value", sa.Integer, nullable=False),
)

activity = sa.Table(
    "activity",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("at", sa.DateTime, nullable=False),
    sa.Column("actor", sa.Text, nullable=False),
    sa.Column("action", sa.Text, nullable=False),
    sa.Column("detail", sa.Text, nullable=False),
)

# The live settings, whole, after each change.
study_versions = sa.Table(
    "study_versions",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("at", sa.DateTime, nullable=False),
    sa.Column("actor", sa.Text, nullable=False),
    sa.Column("after_event", sa.Integer, nullable=False),
    sa.Column("settings", sa.JSON, nullable=False),
)

# What each admin last had on the Study page, saved or not.
study_drafts = sa.Table(
    "study_drafts",
    metadata,
    sa.Column("admin", sa.Text, primary_key=True),
    sa.Column("draft", sa.Text, nullable=False),
)

# The reading log knows people by name, so an account is never renamed or deleted, only disabled.
users = sa.Table(
    "users",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("role", sa.Text, nullable=False),
    sa.Column("enabled", sa.Boolean, nullable=False),
    sa.Column("password_hash", sa.Text),
    # The single sign-on provider's issuer and subject, which unlike an email address never pass to someone else.
    sa.Column("sso_identity", sa.Text, unique=True),
    sa.Column("last_sign_in", sa.DateTime),
)

# Every secret that lets its holder in: invitations, the links that `serve` prints, and browsers' sign-ins.
tokens = sa.Table(
    "tokens",
    metadata,
    sa.Column("digest", sa.Text, primary_key=True),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("holder", sa.ForeignKey("users.name"), nullable=False),
    sa.Column("expires", sa.DateTime, nullable=False),
)

import_jobs = sa.Table(
    "import_jobs",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("owner", sa.Text, nullable=False),
    sa.Column("purpose", sa.Text, nullable=False),
    sa.Column("status", sa.Text, nullable=False),
    # Both hold paths, so they are sealed with the project's key, and emptied when the job is closed.
    sa.Column("request", sa.Text),
    sa.Column("outcome", sa.Text),
    # The random name of its folder under uploads/, while it has one.
    sa.Column("upload", sa.Text),
    # The project's last case when the job was made.
    sa.Column("after_case", sa.Integer, nullable=False),
    sa.Column("done", sa.Integer, nullable=False),
    sa.Column("total", sa.Integer, nullable=False),
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Column("changed_at", sa.DateTime, nullable=False),
)

scans_to_mark = sa.Table(
    "scans_to_mark",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("job", sa.ForeignKey("import_jobs.id"), nullable=False),
    # Keyed like a pseudonym. It keeps one scan from being marked twice.
    sa.Column("fingerprint", sa.Text, unique=True),
    sa.Column("patient", sa.Text, nullable=False),
    # Sealed, and emptied once its cases are cut.
    sa.Column("source", sa.Text),
    sa.Column("description", sa.Text, nullable=False),
    sa.Column("n_slices", sa.Integer, nullable=False),
    sa.Column("state", sa.Text, nullable=False, index=True),
    sa.Column("reader", sa.Text),
    sa.Column("opened_at", sa.DateTime),
    sa.Column("points_mm", sa.JSON, nullable=False),
    sa.Column("problem", sa.Text),
    # Both are as a case has them.
    sa.Column("study", sa.Text),
    sa.Column("aliases", sa.JSON),
)

workers = sa.Table(
    "workers",
    metadata,
    # New at each start. It is the worker's executor id in the queue too.
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("host", sa.Text, nullable=False),
    # The lock that it holds. Whoever holds that lock next knows that this worker has ended.
    sa.Column("device_lock", sa.Text, nullable=False),
    sa.Column("device", sa.Text, nullable=False),
    sa.Column("device_name", sa.Text, nullable=False),
    sa.Column("alive_at", sa.DateTime, nullable=False),
)

# One row, with the fingerprint of the project's key. It shows up a damaged key and, on PostgreSQL, a mistyped address
# that would join one project's labels to another's images.
ownership = sa.Table("ownership", metadata, sa.Column("project", sa.Text, primary_key=True))
