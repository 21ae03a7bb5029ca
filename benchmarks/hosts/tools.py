"""Runs the system's tools."""

import subprocess


def run(*command, input=None):
    done = subprocess.run(list(map(str, command)), input=input, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"`{' '.join(done.args)}` failed: {done.stderr.strip()}")
    return done.stdout
