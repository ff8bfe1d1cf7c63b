"""Deserved and lost pings in simulated months: python -m benchmarks.month [MONTHS]

The months are those of tests/simulation/month.py, played on the pure planners.
"""

import sys
from collections import Counter

from tests.simulation.month import Month


def main(months):
    pings, lost, repeated, owed = Counter(), [], [], 0
    for seed in range(1, months + 1):
        month = Month(seed)
        pings += month.pings
        lost, repeated = lost + month.lost, repeated + month.repeated
        owed += len(month.obligations)
    deserved = pings.pop("deserved")
    total = deserved + pings.total()
    print(f"{months} months: {deserved} of {total} pings deserved ({deserved / total:.0%})")
    print("the others:", ", ".join(f"{n} for {why}" for why, n in pings.most_common()))
    print(f"{len(lost)} of {owed} that were owed came late or never", *lost, sep="\n  ")
    print(f"{len(repeated)} were repeated", *repeated, sep="\n  ")
    return bool(lost or repeated)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 10))
