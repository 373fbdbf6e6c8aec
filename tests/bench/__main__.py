"""`make bench`. Each part prints a table for docs/performance.md."""

import argparse

from tests.bench import delays, startup

PARTS = {"startup": startup.report, "delays": delays.report}

parser = argparse.ArgumentParser(prog="python -m tests.bench", description=__doc__)
parser.add_argument("--only", choices=PARTS)
parser.add_argument("--rounds", type=int, default=3)
arguments = parser.parse_args()
for part in [arguments.only] if arguments.only else PARTS:
    PARTS[part](arguments.rounds)
