"""`python -m benchmarks.hosts`, as root. It shows that hosts and their faults work."""

import time

from benchmarks.hosts.isolation import isolate


def main():
    # Not before `isolate`, or the seconds that these imports take would be spent twice.
    from benchmarks.hosts.cluster import Cluster
    from benchmarks.hosts.proofs import PROOFS, SCRIPT

    with Cluster(SCRIPT) as cluster:
        host = cluster.add_host()
        for proof in PROOFS:
            began = time.monotonic()
            proof(cluster, host)
            print(f"{time.monotonic() - began:5.1f} s  {proof.__name__.replace('_', ' ')}")


isolate()
main()
