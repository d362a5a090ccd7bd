"""A real PostgreSQL with pgvector, from conda-forge, with no root and no Docker needed."""

import os
import pwd
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import psycopg

from tests import conda
from tests.harness import eventually, free_port


def _programs(scratch):
    """PostgreSQL refuses to run as root, so root links a copy where `nobody` can reach it."""
    return conda.programs(
        "postgres", "postgresql >=16", "pgvector", copy_to=None if os.geteuid() else scratch
    )


class Postgres:
    def __init__(self, port):
        self.port = port
        self._numbers = count()

    def admin(self, database="postgres"):
        return psycopg.connect(
            host="127.0.0.1", port=self.port, user="admin", dbname=database, autocommit=True
        )

    def is_up(self):
        try:
            self.admin().close()
        except psycopg.OperationalError:
            return False
        return True

    def database(self, script):
        """A new database: its owner's connection, and the URL of a role that can only read it."""
        name = f"test{next(self._numbers)}"
        with self.admin() as server:
            server.execute(f"CREATE DATABASE {name}")
        owner = self.admin(name)
        owner.execute("CREATE EXTENSION vector")
        owner.execute("ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO reader")
        owner.execute("ALTER DEFAULT PRIVILEGES GRANT USAGE ON SCHEMAS TO reader")
        owner.execute(script)
        return owner, f"postgresql://reader:only-reads@127.0.0.1:{self.port}/{name}"


@contextmanager
def running():
    with tempfile.TemporaryDirectory(prefix="memstream-postgres-", dir="/tmp") as folder:
        scratch, server = Path(folder), Postgres(free_port())
        programs, data = _programs(scratch), scratch / "data"
        options = {"cwd": scratch, "env": {"LC_ALL": "C"}, "stdout": subprocess.DEVNULL}
        if not os.geteuid():
            nobody = pwd.getpwnam("nobody")
            os.chown(scratch, nobody.pw_uid, nobody.pw_gid)
            options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        create = [programs / "initdb", "-D", data, "-U", "admin", "-A", "trust", "-E", "UTF8", "--no-sync"]
        subprocess.run(create, check=True, **options)
        (data / "pg_hba.conf").write_text(
            "host all admin 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n"
        )
        serve = [programs / "postgres", "-D", data, "-h", "127.0.0.1", "-p", str(server.port), "-k", "", "-F"]
        with open(scratch / "log", "wb") as log:
            process = subprocess.Popen([*serve, "-c", "timezone=Asia/Tokyo"], stderr=log, **options)
        try:
            eventually(lambda: process.poll() is not None or server.is_up())
            assert process.poll() is None, (scratch / "log").read_text()
            with server.admin() as connection:
                connection.execute("CREATE ROLE reader LOGIN PASSWORD 'only-reads'")
            yield server
        finally:
            process.send_signal(signal.SIGINT)
            process.wait()
