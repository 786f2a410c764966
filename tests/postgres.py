"""A real PostgreSQL on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import psycopg
import pytest

PASSWORD = "s3cr@t/%é"


@contextmanager
def running():
    initdb = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=shutil.which("initdb"))
    if initdb is None:
        pytest.skip("PostgreSQL is not installed")
    with tempfile.TemporaryDirectory() as folder, socket.socket() as free:
        user = "postgres" if os.geteuid() == 0 else None  # it does not run as root
        if user:
            shutil.chown(folder, user)
        free.bind(("127.0.0.1", 0))
        port, secret = free.getsockname()[1], Path(folder, "password")
        free.close()
        secret.write_text(f"{PASSWORD}\n", "utf-8")

        def run(program, *words):
            line = [Path(initdb).with_name(program), "-D", "data", *words]
            subprocess.run(line, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        run(
            "initdb",
            "-N",
            "-Uplant",
            "-Ascram-sha-256",
            "-EUTF8",
            "--no-locale",
            "--pwfile",
            secret,
        )
        run("pg_ctl", "-l", "log", "-o", f"-F -h 127.0.0.1 -p {port} -k {folder}", "start")
        try:
            url = f"postgresql://plant@127.0.0.1:{port}/postgres"
            with psycopg.connect(url, password=PASSWORD, autocommit=True) as own:
                yield SimpleNamespace(
                    url=url, secret=secret, execute=own.execute, cursor=own.cursor
                )
        finally:
            run("pg_ctl", "-m", "immediate", "stop")
