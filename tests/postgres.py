"""Runs a command beside a PostgreSQL of its own, whose URL is in TEST_POSTGRES."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class Postgres:
    def __init__(self, folder: Path) -> None:
        installed = [
            *Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"),
            *filter(None, [shutil.which("pg_ctl")]),
        ]
        if not installed:
            sys.exit("There is no pg_ctl. Install PostgreSQL.")
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.program, self.folder, self.url = (
            installed[0],
            folder,
            f"postgres://test@127.0.0.1:{self.port}/postgres",
        )
        # It refuses to run as root.
        self.user = "nobody" if os.geteuid() == 0 else None
        if self.user:
            shutil.chown(folder, self.user)
        self.control(
            "init", "-o", "--auth=trust --username=test --no-sync --no-locale --encoding=UTF8"
        )

    def control(self, *args: str) -> None:
        command = [self.program, "--silent", "--pgdata", self.folder / "data", *args]
        subprocess.run(command, user=self.user, cwd=self.folder, check=True)

    def start(self) -> None:
        self.control(
            "start",
            "--log",
            str(self.folder / "log"),
            "-o",
            f"-h 127.0.0.1 -p {self.port} -k {self.folder}",
        )

    def crash(self) -> None:
        self.control("stop", "--mode", "immediate")


@contextmanager
def postgres() -> Iterator[Postgres]:
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        server = Postgres(Path(folder))
        server.start()
        try:
            yield server
        finally:
            server.crash()


if __name__ == "__main__":
    with postgres() as own:
        code = subprocess.call(sys.argv[1:], env={**os.environ, "TEST_POSTGRES": own.url})
    sys.exit(code)
