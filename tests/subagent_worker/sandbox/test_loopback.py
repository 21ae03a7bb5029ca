"""Two agents never take each other's server for their own."""

import socket

import pytest

from tests.support.machine import free_port


def serve(port, text):
    return (
        f"mkdir {text} && echo {text} > {text}/name && "
        f"{{ python -m http.server -b 127.0.0.1 -d {text} {port} &> /dev/null & }} && "
        f"until {fetch(port)} 2>&-; do sleep 0.02; done"
    )


def fetch(port):
    return f"{{ printf 'GET /name\\r\\n\\r\\n' >&5; tail -1 <&5; }} 5<> /dev/tcp/127.0.0.1/{port}"


async def test_each_reaches_its_own_server_on_one_port_and_the_host_neither(world, sandboxes):
    port, shells = free_port(), {n: world.shell(sandboxes["overlays"], n) for n in ("a", "b")}
    for name, shell in shells.items():
        await world.output(shell, serve(port, name))

    assert [await world.output(shell, fetch(port)) for shell in shells.values()] == ["a\n", "b\n"]
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", port))


async def test_the_persons_services_stay_reachable_also_if_they_start_later(world, sandbox):
    shell = world.shell(sandbox)
    with socket.create_server(("127.0.0.1", 0)) as early:
        await world.output(shell, f": > /dev/tcp/127.0.0.1/{early.getsockname()[1]}")
    with socket.create_server(("127.0.0.1", 0)) as late:
        knock = f": > /dev/tcp/127.0.0.1/{late.getsockname()[1]}"
        await world.output(shell, f"until {knock}; do sleep 0.05; done")


@pytest.mark.parametrize("kind", ["bubblewrap", "landlock"])
async def test_on_a_shared_loopback_the_others_ports_are_known(world, sandboxes, kind):
    port, first, second = free_port(), *(world.shell(sandboxes[kind], n) for n in "ab")
    await world.output(first, serve(port, "a"))

    assert second.shares_loopback and port in second.foreign_ports()
    assert port not in first.foreign_ports()
