"""The folder through which a relay and its player talk. Each file appears whole, or not at all."""

import fcntl
import json
import time
from contextlib import contextmanager

POLL_SECONDS = 0.05


class RelayError(Exception):
    """A mistake that the player, or whoever starts the relay, can put right."""


class Folder:
    def __init__(self, path):
        self.path = path.absolute()
        self._lock = self.path / "lock"

    @contextmanager
    def served(self):
        """Holds a lock, so the player learns of the end even if this process is killed."""
        self.path.mkdir(parents=True, exist_ok=True)
        if any(self.path.iterdir()):
            raise RelayError(f"{self.path} is not empty. Give the relay a new folder.")
        draft = self._lock.with_suffix(".draft")
        with draft.open("w") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            draft.rename(self._lock)
            yield

    def is_finished(self):
        try:
            with self._lock.open() as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except (FileNotFoundError, BlockingIOError):  # Not yet started, or still serving.
            return False
        return True

    def file(self, number, kind):
        return self.path / f"{number:04}.{kind}"

    def post(self, number, text):
        self._write(self.file(number, "request"), text)

    def waiting(self):
        """The number of the oldest request that has no reply."""
        numbers = sorted(int(path.stem) for path in self.path.glob("*.request"))
        return next((each for each in numbers if not self.file(each, "reply").exists()), None)

    def take(self, seconds):
        """The waiting request's file, or None if the relay ends or the time passes first."""
        deadline = time.monotonic() + seconds
        while not self.is_finished():
            if number := self.waiting():
                self.file(number, "shown").touch()
                return self.file(number, "request")
            if time.monotonic() >= deadline:
                break
            time.sleep(POLL_SECONDS)
        return None

    def answer(self, blocks):
        if self.is_finished():
            raise RelayError("All is finished, so nothing waits for a reply.")
        number = self.waiting()
        # Otherwise a reply that is sent twice could answer a request that nobody has read.
        if not (number and self.file(number, "shown").exists()):
            raise RelayError("No request that you were shown waits for a reply. Use `next`.")
        self._write(self.file(number, "reply"), json.dumps(blocks))

    def reply(self, number):
        path = self.file(number, "reply")
        return json.loads(path.read_bytes()) if path.exists() else None

    def _write(self, path, text):
        draft = path.with_name(f"{path.name}.draft")
        draft.write_text(text, encoding="utf-8", errors="backslashreplace")
        draft.rename(path)
