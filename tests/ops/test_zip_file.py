import os

from events.store.scratch import scratch_folder
from ops.archive import zip_file


def test_an_export_clears_what_a_killed_one_left_but_not_what_another_is_writing(tmp_path):
    output = tmp_path / "run.zip"
    if (child := os.fork()) == 0:
        os.replace = lambda *_: os._exit(9)
        try:
            zip_file.pack(output, "run", {}, {})
        finally:
            os._exit(0)
    os.waitpid(child, 0)
    assert [path.suffix for path in tmp_path.iterdir()] == [".tmp"]

    zip_file.pack(output, "run", {}, {})
    assert list(tmp_path.iterdir()) == [output]

    with scratch_folder(tmp_path, ".perennial-") as in_use:
        zip_file.pack(output, "run", {}, {})
        assert set(tmp_path.iterdir()) == {output, in_use}
