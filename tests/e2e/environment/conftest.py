import pytest

from ops.stack import programs

MACHINES = {
    "overlays": {},
    "copies": {"overlays": False, "private_loopback": False},
    "landlock": {"sandbox": "landlock"},
}


@pytest.fixture(params=MACHINES)
def machine(request):
    """The settings under which this machine acts as a better or a lesser one."""
    return MACHINES[request.param]


@pytest.fixture
def home(world, tmp_path):
    """The person's $HOME, with perennial's own inside it as by default."""
    (tmp_path / ".cache").mkdir()
    (tmp_path / ".cache/perennial").symlink_to(programs.cache_folder())  # What was fetched.
    world.setenv(HOME=tmp_path)
    return tmp_path
