"""nginx on loopback, with the block from docs/deploying.md and a certificate made for the occasion."""

import re
import shutil
import socket
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.commands import ROOT

TEMPORARY_PATHS = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")


@dataclass
class Proxy:
    """An nginx that passes `port` on to `server_port`, for the length of a `with` block."""

    folder: Path
    port: int
    server_port: int
    process: subprocess.Popen | None = None

    @property
    def url(self):
        """Return the address that a browser uses."""
        return f"https://127.0.0.1:{self.port}"

    def __enter__(self):
        self.folder.mkdir()
        request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=127.0.0.1"]
        subprocess.run(
            [*request, "-keyout", "medssl.key", "-out", "medssl.crt"], cwd=self.folder, check=True, capture_output=True
        )
        paths = "".join(f"{kind}_temp_path {kind};\n" for kind in TEMPORARY_PATHS)
        # One process, so that ending it cuts every connection.
        settings = "daemon off; master_process off; pid nginx.pid; error_log error.log; events {}"
        (self.folder / "nginx.conf").write_text(f"{settings}\nhttp {{\n{paths}{self._documented_block()}}}\n")
        self.start()
        return self

    def __exit__(self, *_):
        self.cut()

    def start(self):
        """Start nginx, and wait until it listens."""
        # Debian keeps it off an ordinary user's PATH.
        if not (nginx := shutil.which("nginx") or shutil.which("/usr/sbin/nginx")):
            pytest.skip("nginx is needed: apt-get install nginx")
        self.process = subprocess.Popen([nginx, "-p", self.folder, "-c", "nginx.conf", "-e", "error.log"])
        while self.process.poll() is None:
            with socket.socket() as probe:
                if not probe.connect_ex(("127.0.0.1", self.port)):
                    return
            time.sleep(0.02)
        pytest.fail(self.logs())

    def cut(self):
        """End nginx, and with it every connection."""
        self.process.kill()
        self.process.wait()

    def logs(self):
        """Return all that nginx has logged."""
        return "".join(path.read_text() for path in self.folder.glob("*.log"))

    def _documented_block(self):
        (block,) = re.findall(r"```nginx\n(.*?)```", (ROOT / "docs" / "deploying.md").read_text("utf-8"), re.DOTALL)
        local = {
            "listen 443": f"listen 127.0.0.1:{self.port}",
            "127.0.0.1:8501": f"127.0.0.1:{self.server_port}",
            "/etc/ssl/": "",
            "/var/log/nginx/": "",
        }
        for documented, here in local.items():
            assert documented in block
            block = block.replace(documented, here)
        return block
