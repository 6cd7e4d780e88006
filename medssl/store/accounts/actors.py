"""Who is acting on a project."""

import getpass
from dataclasses import dataclass
from typing import Literal, get_args

Role = Literal["reader", "researcher", "admin"]
# Each may do all that those before it may.
ROLES: tuple[Role, ...] = get_args(Role)


@dataclass(frozen=True)
class Actor:
    """A person, with the role that they have at this moment."""

    name: str
    role: Role

    def may_act_as(self, role: Role) -> bool:
        """Return whether their role is this one or a higher one."""
        return ROLES.index(self.role) >= ROLES.index(role)


def owner() -> Actor:
    """Return whom commands act as: an admin, since whoever can open the folder can change anything in it."""
    return Actor(getpass.getuser(), "admin")
