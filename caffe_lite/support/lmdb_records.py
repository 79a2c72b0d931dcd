"""Reads records from an LMDB's data file, in this process or in one of its own."""

import os
import pickle
import subprocess
import sys

import lmdb

from caffe_lite.support.children import child_command, child_environment

Records = list[tuple[bytes, bytes]]


class Truncated(Exception):
    """The file lacks a page that holds records."""


def read_records(file: str, after: bytes | None, count: int) -> Records:
    """So many keys and values that follow a key, going on from the first after the last. Nothing stays open."""
    try:
        with _open(file) as database:
            page_size = database.stat()["psize"]
            needed, found = (database.info()["last_pgno"] + 1) * page_size, os.path.getsize(file)
            if found >= needed:
                return _records(database, after, count)
    except lmdb.Error as error:
        if "already open" not in str(error):  # by the user's script: a process may open a database only once
            raise
        return _in_another_process(file, after, count)
    # Pages that were freed before they were written are rightly missing. Touching any other would kill the process.
    if found % page_size:
        raise Truncated
    return _in_another_process(file, after, count)


def _open(file: str) -> lmdb.Environment:
    return lmdb.open(file, subdir=False, readonly=True, lock=False, readahead=False)


def _records(database: lmdb.Environment, after: bytes | None, count: int) -> Records:
    with database.begin() as transaction:
        cursor = transaction.cursor()
        records: Records = []
        if after is not None:
            cursor.set_key(after)
        while len(records) < count and (cursor.next() or cursor.first()):
            key, value = cursor.item()
            records.append((bytes(key), bytes(value)))
        return records


def _in_another_process(file: str, after: bytes | None, count: int) -> Records:
    request = pickle.dumps((file, after, count))
    done = subprocess.run(child_command(__name__, "serve"), input=request, capture_output=True, env=child_environment())
    if done.returncode == 1:  # an exception, where a missing page gives a signal
        raise lmdb.Error(done.stderr.decode(errors="replace").strip().rpartition("\n")[2])
    if done.returncode:
        raise Truncated
    return pickle.loads(done.stdout)


def serve() -> None:
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    file, after, count = pickle.load(sys.stdin.buffer)
    with _open(file) as database:
        pickle.dump(_records(database, after, count), sys.stdout.buffer)
