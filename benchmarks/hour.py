"""Counts what a busy hour costs the Action and the server, on the fakes with a simulated clock.

python -m benchmarks.hour [--shape five|real] [--sender action|server] [--limit] [--routes]

An hour has 15 pushes, 4 trunk commits and 40 comments. A push runs 300 jobs: in 5 workflows, or
in the "real" shape in 17, with 13 more on trunk. A run takes up to an hour, and a newer push
cancels it. Four jobs, in the three largest workflows, fail on trunk and on every pull request.
Every fourth push also breaks another team's test, and is owed a ping. The measured hours follow
one to warm up, and a quiet one after them lets late pings arrive.
"""

import argparse
import re
import sys
from collections import Counter
from dataclasses import dataclass
from statistics import median

from benchmarks.busy import senders
from benchmarks.busy.traffic import HOUR, PUSHES, SHAPES, Traffic, remembered_shapes
from tests.notify.world import NAME, new_world

SENDERS = {"action": senders.action, "server": senders.server}
# The Actions token's requests an hour, and an App's.
LIMITS = {"action": 1000, "server": 5000}
MAX_SERVER_REQUESTS_A_PUSH, MAX_LOG_RATIO, MAX_BYSTANDER_REQUESTS, MAX_MINUTES = 60, 2, 4, 15


@dataclass
class Figures:
    # One for each measured hour: its counted requests by route.
    hours: list[Counter]
    logs: int
    bystanders: list[int]
    # From a job's failure to its ping, for each ping that arrived.
    minutes: list[float]
    lost: int
    undeserved: int

    @property
    def busiest_hour(self):
        return max(hour.total() for hour in self.hours)

    @property
    def a_push(self):
        return sum(hour.total() for hour in self.hours) / len(self.hours) / PUSHES


def route_of(request):
    path = re.sub(r"/(contents|compare|git/trees)/.*", r"/\1", request.path)
    path = re.sub(r"/([0-9a-f]{40}|\d+)\b", "/N", path.removeprefix(f"/repos/{NAME}")) or "/"
    filters = sorted(request.query.keys() - {"per_page", "page", "filter", "sort", "direction"})
    return f"{request.method} {path}{'?' * bool(filters)}{'&'.join(filters)}"


def counted(github, action):
    """The requests that an action takes from the rate limit, which a 304 does not."""
    github.requests.clear()
    action()
    return Counter(route_of(request) for request in github.requests if request.status != 304)


def measure(sender, shape, hours, limit, seed):
    with new_world() as world, remembered_shapes():
        github = world.github
        traffic = Traffic(world, SHAPES[shape], seed)
        github.budget = github.hourly_limit = LIMITS[sender] if limit else 10**6
        world.slack.burst = None
        with SENDERS[sender](traffic) as traffic.receive:
            traffic.busy_hour()
            github.downloads.clear()
            traffic.bystander_costs.clear()
            measured = [counted(github, traffic.busy_hour) for _ in range(hours)]
            logs = len(github.downloads)
            traffic.timeline.run_for(HOUR + MAX_MINUTES * 60)
        arrived = [owed for owed in traffic.owed if owed.pinged_at]
        minutes = [(owed.pinged_at - owed.failed_at).total_seconds() / 60 for owed in arrived]
        # Of a team's handles, the first ends in "-one".
        pings = sum(handle.endswith("-one") for pr in world.repo.pulls for handle in pr.notified)
        lost = len(traffic.owed) - len(arrived)
        return Figures(measured, logs, traffic.bystander_costs, minutes, lost, pings - len(arrived))


def report(sender, figures, routes):
    """Prints the figures, and returns whether they meet the targets."""
    slowest, owed = max(figures.minutes, default=0), len(figures.minutes) + figures.lost
    is_action = sender == "action"
    rows = [
        (
            f"requests in the busiest hour: {figures.busiest_hour}",
            figures.busiest_hour < LIMITS[sender],
        ),
        (
            f"requests a push: {figures.a_push:.1f}",
            is_action or figures.a_push <= MAX_SERVER_REQUESTS_A_PUSH,
        ),
        (f"owed pings lost: {figures.lost} of {owed}", not figures.lost),
        (f"undeserved or repeated pings: {figures.undeserved}", not figures.undeserved),
        (f"logs downloaded in {len(figures.hours)} h: {figures.logs}", True),
        (
            f"most requests for a bystander's comment: {max(figures.bystanders)}",
            max(figures.bystanders) <= MAX_BYSTANDER_REQUESTS,
        ),
        (
            f"minutes to the ping: median {median(figures.minutes or [0]):.1f}, most {slowest:.1f}",
            slowest <= MAX_MINUTES,
        ),
    ]
    for text, is_met in rows:
        print(f"  {text}{'' if is_met else '  (MISSED)'}")
    for route, count in sum(figures.hours, Counter()).most_common() if routes else ():
        print(f"    {count / len(figures.hours):7.1f} an hour  {route}")
    return all(is_met for _, is_met in rows)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--shape", choices=SHAPES)
    parser.add_argument("--sender", choices=SENDERS)
    parser.add_argument("--hours", type=int, default=2, help="how many to measure")
    parser.add_argument("--limit", action="store_true", help="enforce the token's rate limit")
    parser.add_argument("--routes", action="store_true", help="print the requests by route")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    met = []
    for shape in [options.shape] if options.shape else SHAPES:
        logs = {}
        for sender in [options.sender] if options.sender else SENDERS:
            print(f"{sender}, {shape} shape", flush=True)
            figures = measure(sender, shape, options.hours, options.limit, options.seed)
            met.append(report(sender, figures, options.routes))
            logs[sender] = figures.logs
        if len(logs) == len(SENDERS):
            ratio = logs["action"] / logs["server"]
            met.append(ratio <= MAX_LOG_RATIO)
            print(
                f"the Action's logs over the server's: {ratio:.1f}{'' if met[-1] else '  (MISSED)'}"
            )
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
