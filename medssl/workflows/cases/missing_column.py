"""The refusal of a metadata column that the cases do not have."""

from collections.abc import Collection

from medssl.errors import MedsslError
from medssl.wording import first_few


def missing_column(name: str, known: Collection[str], case: str = "case") -> MedsslError:
    """Return the error for a column that is not among the `known` ones. `case` says which cases were looked at."""
    others = f" The columns are {first_few(sorted(known), 20)}." if known else ""
    remedy = "Add a column on the Import page, or with `medssl import-columns`."
    return MedsslError(f"No {case} has a value of '{name}'.{others} {remedy}")
