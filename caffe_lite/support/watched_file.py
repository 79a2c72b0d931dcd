"""Files for other people's encoders to write, whose failures cannot go unseen."""

import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


class WatchedFile(io.FileIO):
    """It notes the first failure, and writes nothing after it. With `fails_late`, the writer is not told."""

    def __init__(self, path: str | os.PathLike[str], fails_late: bool) -> None:
        super().__init__(path, "r+")
        self._fails_late = fails_late
        self._failure: OSError | None = None

    @contextmanager
    def buffered(self) -> Iterator[io.BufferedRandom]:
        """Closes the file. A failure is raised at the end, in the place of whatever the writer made of it."""
        try:
            with io.BufferedRandom(self) as stream:
                yield stream
        except Exception:
            if self._failure is None:
                raise
        if self._failure is not None:
            raise self._failure

    def fileno(self) -> int:
        """Given the descriptor, Pillow writes to it directly, and overlooks a write that is cut short."""
        raise io.UnsupportedOperation("fileno")

    def write(self, data: Any) -> int:
        return self._watched(super().write, data, pretended=memoryview(data).nbytes)

    def truncate(self, size: int | None = None) -> int:
        return self._watched(super().truncate, size, pretended=size or 0)

    def _watched(self, change: Callable[[Any], int], argument: object, pretended: int) -> int:
        if self._failure is None:
            try:
                return change(argument)
            except OSError as error:
                self._failure = error
        if self._fails_late:
            return pretended
        raise self._failure


class UndoableFile(WatchedFile):
    """For a writer that adds to a file's end, and changes little before it."""

    def __init__(self, path: str | os.PathLike[str], fails_late: bool) -> None:
        super().__init__(path, fails_late)
        self._size = os.path.getsize(path)
        self._overwritten: list[tuple[int, bytes]] = []  # each with its place

    @contextmanager
    def buffered(self) -> Iterator[io.BufferedRandom]:
        try:
            with super().buffered() as stream:
                yield stream
        except BaseException:
            self._undo()
            raise

    def write(self, data: Any) -> int:
        place = self.tell()
        if place < self._size:
            self._overwritten.append((place, self.read(min(memoryview(data).nbytes, self._size - place))))
            self.seek(place)
        return super().write(data)

    def _undo(self) -> None:
        with open(self.name, "r+b") as file:
            file.truncate(self._size)
            for place, content in reversed(self._overwritten):
                file.seek(place)
                file.write(content)
