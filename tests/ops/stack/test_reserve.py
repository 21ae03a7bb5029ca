import shutil
from types import SimpleNamespace

from ops.stack import reserve

TOTAL, WANTED = 50 * 2**20, 2**20


def test_the_reserve_is_given_up_in_steps_and_taken_again_when_there_is_room(tmp_path, monkeypatch):
    def size_after(step, free):
        monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(total=TOTAL, free=free))
        step(tmp_path)
        return (tmp_path / "reserve").stat().st_size

    assert size_after(reserve.adjust, free=TOTAL) == WANTED
    assert size_after(reserve.make_room, free=WANTED) == WANTED
    assert size_after(reserve.adjust, free=WANTED) == WANTED // 4
    assert size_after(reserve.adjust, free=0) == WANTED // 4
    assert size_after(reserve.make_room, free=0) == WANTED // 8
    assert size_after(reserve.adjust, free=5 * WANTED // 2) == WANTED // 8  # Or it would flap.
    assert size_after(reserve.adjust, free=5 * WANTED) == WANTED
