"""The names of devices. Nothing heavy is imported here, since the server checks its option as it starts."""

import re

from medssl.errors import MedsslError


def check_device_name(name: str) -> None:
    """Refuse what cannot be the name of a device on any machine."""
    if not re.fullmatch(r"auto|cpu|cuda(:[0-9]{1,4})?", name):
        raise MedsslError(f"There is no device '{name}'. Choose from auto, cpu, cuda and cuda:N.")
