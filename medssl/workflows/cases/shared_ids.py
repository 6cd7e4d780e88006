"""DICOM Patient IDs that name nobody, as when an anonymiser writes "Anonymous" into every scan.

To believe one would make all those scans one patient. Each study under such an id is a patient of its own.
"""

import re

from medssl.errors import MedsslError
from medssl.store import patients, runs
from medssl.store.accounts import audit_log
from medssl.store.database.transactions import Connection
from medssl.store.project import Project
from medssl.workflows.cases.recognising import patient_pseudonym

# More than a decade of yearly screening gives one person.
MAX_STUDIES = 10
SHARED_ID_NOTE = (
    f"A DICOM Patient ID here is a placeholder such as 'Anonymous', or covers over {MAX_STUDIES} studies, so each "
    "study with that id counts as a patient of its own. If some are one person's, say so in a patient_id column."
)
_PLACEHOLDER = re.compile(
    r"anon(ym(e|ous|i[sz]ed|isiert)?|imo)?(patient)?(id)?|(no)?patient(id)?|noid|unknown|none|null"
    r"|deidentified|removed|redacted|x{3,}"
)


def is_placeholder(patient_id: str) -> bool:
    """Return whether a Patient ID is one of the words that anonymisers write.

    >>> [is_placeholder(each) for each in ("Anonymous", "ANON_ID", "de-identified", "ANON-007", "0")]
    [True, True, True, False, False]
    """
    return bool(_PLACEHOLDER.fullmatch(re.sub(r"[\W_]", "", patient_id.casefold())))


class SharedIds:
    """The shared ids that one import meets."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._met: set[str] = set()
        self._known = project.database.read(patients.shared_ids)

    def notice(self, header_id: str) -> bool:
        """Tell whether an id is known to be shared, and remember it for `split` if so."""
        pseudonym = patient_pseudonym(self._project, header_id)
        if pseudonym in self._known or is_placeholder(header_id):
            self._met.add(pseudonym)
        return pseudonym in self._met

    def split(self, connection: Connection, last_case_before: int) -> bool:
        """Find the ids that now cover too many studies, and give each of their studies its own patient.

        Call it in the import's transaction, once its cases or scans are added. Earlier imports' studies count too.
        Returns whether it found such an id, or parted stored cases.
        """
        crowded = patients.with_more_studies_than(connection, MAX_STUDIES)
        moved = patients.split_by_study(connection, self._met | crowded)
        if not (n_earlier := sum(number <= last_case_before for number in moved)):
            return bool(crowded or moved)
        # A run's folds are by patient, and one that is resumed reads its cases again.
        if runs.under_way(connection):
            raise MedsslError(
                "This import shows that stored cases with one DICOM Patient ID belong to different patients, and "
                "they cannot be parted while a run is queued or running. Nothing was added: import again after it."
            )
        audit_log.record(connection, self._project.actor, "split a shared patient id", f"{n_earlier:,} cases")
        return True
