"""The least that a durable service does. As a module, it takes `FILE --port N`."""

import argparse
import socket
import sqlite3
from typing import Any

import uvicorn
from fastapi import FastAPI


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("file")
    parser.add_argument("--port", type=int)
    options, app = parser.parse_args(), FastAPI()
    database = sqlite3.connect(options.file, isolation_level=None, check_same_thread=False)
    for line in "PRAGMA journal_mode = WAL", "PRAGMA synchronous = FULL", "PRAGMA fullfsync = ON":
        database.execute(line)
    database.execute("CREATE TABLE rows (body TEXT)")

    @app.post("/rows")
    def rows(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
        database.execute("INSERT INTO rows VALUES (?)", [str(rows)])
        return [{"time": row["time"]} for row in rows]

    with socket.socket(proto=socket.IPPROTO_TCP) as listener:
        listener.bind(("127.0.0.1", options.port))
        listener.listen()
        print(f"at http://127.0.0.1:{listener.getsockname()[1]}/", flush=True)
        config = uvicorn.Config(app, http="h11", log_level="warning", access_log=False)
        uvicorn.Server(config).run([listener])


if __name__ == "__main__":
    main()
