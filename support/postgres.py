"""A throwaway PostgreSQL server on loopback, for the tests and the benchmarks."""

import os
import secrets
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psycopg

from support.processes import free_port


def programs() -> Path | None:
    """Return the folder of `pg_ctl`, which Debian keeps off the PATH."""
    found = shutil.which("pg_ctl") or max(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), default=None)
    return Path(found).parent if found else None


@dataclass(frozen=True)
class Postgres:
    """Projects connect as `medssl`, who has a password and owns its databases, but is no superuser."""

    folder: Path
    port: int = field(default_factory=free_port)
    password: str = field(default_factory=lambda: secrets.token_hex(8))

    def new_database(self) -> str:
        """Create an empty database, and return its address."""
        name = f"project_{secrets.token_hex(4)}"
        self.administer(f"CREATE DATABASE {name} OWNER medssl")
        return f"postgresql://medssl:{self.password}@127.0.0.1:{self.port}/{name}"

    def drop_database(self, address: str) -> None:
        """Drop a database, even if it is in use."""
        name = address.rpartition("/")[2]
        # Left to end the sessions itself, PostgreSQL sleeps for a tenth of a second before it looks again.
        self.administer(f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'")
        self.administer(f"DROP DATABASE {name} WITH (FORCE)")

    def administer(self, statement: str) -> None:
        """Run a statement as the superuser."""
        with psycopg.connect(
            f"postgresql://admin:{self.password}@127.0.0.1:{self.port}/postgres", autocommit=True
        ) as c:
            c.execute(statement.encode())

    def control(self, *arguments: str) -> None:
        """Run `pg_ctl`."""
        self.run("pg_ctl", "--pgdata=data", "--log=log", "--wait", *arguments)

    def run(self, program: str, *arguments: str) -> None:
        """Run one of PostgreSQL's programs in the server's folder."""
        if not (folder := programs()):
            raise FileNotFoundError("PostgreSQL is needed: apt-get install postgresql")
        account: dict[str, Any] = {"user": "nobody"} if _is_root() else {}
        subprocess.run(
            [folder / program, *arguments], check=True, stdout=subprocess.DEVNULL, cwd=self.folder, **account
        )


@contextmanager
def running_postgres(*, durable: bool = True) -> Iterator[Postgres]:
    """Run a new server. Unless `durable`, it does not wait for the disk."""
    with tempfile.TemporaryDirectory(prefix="medssl-postgres-") as folder:
        server = Postgres(Path(folder))
        (server.folder / "password").write_text(server.password)
        if _is_root():
            for path in (server.folder, server.folder / "password"):
                shutil.chown(path, "nobody")
        sign_in = ("--username=admin", "--pwfile=password", "--auth=scram-sha-256")
        server.run("initdb", "--pgdata=data", *sign_in, "--encoding=UTF8", "--no-locale", "--no-sync")
        with (server.folder / "data" / "postgresql.conf").open("a") as settings:
            settings.write(f"port = {server.port}\nlisten_addresses = '127.0.0.1'\nunix_socket_directories = ''\n")
            # Not UTC, so that nothing can come to depend on that.
            settings.write(f"fsync = {durable}\ntimezone = 'Asia/Tokyo'\n")
        server.control("start")
        try:
            server.administer(f"CREATE ROLE medssl LOGIN PASSWORD '{server.password}'")
            yield server
        finally:
            server.control("stop", "--mode=immediate")


def _is_root() -> bool:
    """PostgreSQL refuses to run as root."""
    return hasattr(os, "geteuid") and os.geteuid() == 0
