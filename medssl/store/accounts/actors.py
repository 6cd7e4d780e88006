"""Who is acting on a project."""

import getpass
from dataclasses import dataclass
from typing import Literal, get_args

Role = Literal["reader", "researcher", "admin"]
# Each may do all that those before it may.
ROLES: tuple[Role, ...] = get_args(Role)


@dataclass(frozen=True)
class Actor:
    name: str
    role: Role

    def may_act_as(self, role: Role) -> bool:
        return ROLES.index(self.role) >= ROLES.index(role)


def owner() -> Actor:
    """Whoever can open the project's folder can change anything in it, so commands act as an admin."""
    return Actor(getpass.getuser(), "admin")
