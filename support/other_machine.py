"""`medssl` as on another machine: under the host name in the first argument, and with the tests' errands."""

import socket
import sys
from pathlib import Path

from medssl.cli import main
from medssl.worker import tasks

if __name__ == "__main__":
    host = sys.argv.pop(1)
    socket.gethostname = lambda: host
    tasks.__path__.append(str(Path(__file__).with_name("extra_errands")))
    main()
