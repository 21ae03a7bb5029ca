"""A real server that runs for the length of a `with` block."""

from abc import ABC, abstractmethod


class ManagedServer(ABC):
    """One that fails halfway through its start leaves no process behind."""

    @abstractmethod
    def start(self): ...

    @abstractmethod
    def kill(self): ...

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_):
        self.kill()
