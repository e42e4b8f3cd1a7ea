"""PyMySQL with a connection for each request, and SQLAlchemy's pool as the manual sets it up."""

import contextlib
import itertools
import random
import sys
import threading
import time
from pathlib import Path

import sqlalchemy

from pilotage.engines.mysql.login import Login

folder, address, variant = sys.argv[1:]
login, keys, stopping = Login.from_folder(Path(folder)), itertools.count(1), threading.Event()
autocommit = "autocommit" in variant


def connect():
    connection = login.connect(address=address)
    connection.autocommit(autocommit)
    return connection


engine = sqlalchemy.create_engine(
    "mysql+pymysql://",
    creator=connect,
    pool_pre_ping=True,
    pool_size=8,
    isolation_level="AUTOCOMMIT" if autocommit else None,
)


def think():
    time.sleep(random.uniform(0.002, 0.03))


def request(key):
    pooled = "pool" in variant
    with engine.connect() if pooled else contextlib.closing(connect()) as connection:
        execute = connection.exec_driver_sql if pooled else connection.query
        execute(f"INSERT INTO requests VALUES ({key})")
        if not autocommit:
            think()
            execute("DO 1")
            connection.commit()


def work():
    while not stopping.is_set():
        key, start, outcome = next(keys), time.time(), "ok"
        try:
            request(key)
        except Exception as error:
            cause = getattr(error, "orig", error)
            outcome = cause.args[0] if cause.args and isinstance(cause.args[0], int) else type(cause).__name__
        sys.stdout.write(f"{key} {start} {time.time()} {outcome}\n")
        think()


for _ in range(8):
    threading.Thread(target=work).start()
sys.stdin.read()
stopping.set()
