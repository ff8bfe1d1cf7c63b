"""Counts what a busy hour costs the Action and the server, on the fakes with a simulated clock.

python -m benchmarks.hour [--shape five|real|month] [--sender action|server] [--limit] [--routes]
                          [--punctual]

An hour has 15 pushes, 4 trunk commits and 40 comments. A push runs 300 jobs: in 5 workflows, or
in the "real" shape in 17, with 13 more on trunk. A run takes up to an hour, and a newer push
cancels it. Four jobs, in the three largest workflows, fail on trunk and on every pull request.
Every fourth push also breaks another team's test, and is owed a ping. The measured hours follow
one to warm up, and nine quiet ones after them let late pings arrive. The Action's schedule fires
only every 2 to 8 hours, unless it is --punctual. Last come an idle and a quiet repository's month.
"""

import argparse
import re
import sys
from collections import Counter
from dataclasses import dataclass
from functools import partial
from statistics import median

from benchmarks.busy import month, senders
from benchmarks.busy.traffic import HOUR, PUSHES, SHAPES, Traffic, remembered_shapes
from tests.notify.world import NAME, new_world

# The Actions token's requests an hour, and an App's.
LIMITS = {"action": 1000, "server": 5000}
MAX_SERVER_REQUESTS_A_PUSH, MAX_LOG_RATIO, MAX_BYSTANDER_REQUESTS, MAX_MINUTES = 80, 2, 4, 20
MAX_IDLE_MINUTES = 400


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
    billed: int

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


def measure(sender, shape, hours, limit, seed, late):
    start = partial(senders.action, late=late) if sender == "action" else senders.server
    with new_world() as world, remembered_shapes():
        github = world.github
        traffic = Traffic(world, SHAPES[shape], seed)
        github.budget = github.hourly_limit = LIMITS[sender] if limit else 10**6
        world.slack.burst = None
        with start(traffic) as traffic.receive:
            traffic.busy_hour()
            github.downloads.clear()
            traffic.bystander_costs.clear()
            traffic.billed = 0
            measured = [counted(github, traffic.busy_hour) for _ in range(hours)]
            logs, billed = len(github.downloads), traffic.billed
            traffic.timeline.run_for(9 * HOUR)
        arrived = [owed for owed in traffic.owed if owed.pinged_at]
        minutes = [(owed.pinged_at - owed.failed_at).total_seconds() / 60 for owed in arrived]
        # Of a team's handles, the first ends in "-one".
        pings = sum(handle.endswith("-one") for pr in world.repo.pulls for handle in pr.notified)
        lost = len(traffic.owed) - len(arrived)
        costs = traffic.bystander_costs
        return Figures(measured, logs, costs, minutes, lost, pings - len(arrived), billed)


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
    rows += [
        (f"billed minutes an hour: {figures.billed / len(figures.hours):.0f}", True)
    ] * is_action
    is_met = print_rows(rows)
    for route, count in sum(figures.hours, Counter()).most_common() if routes else ():
        print(f"    {count / len(figures.hours):7.1f} an hour  {route}")
    return is_met


def print_rows(rows):
    for text, is_met in rows:
        print(f"  {text}{'' if is_met else '  (MISSED)'}")
    return all(is_met for _, is_met in rows)


def report_months(late):
    """Prints what the Action costs where little happens, and returns whether it is idle enough."""
    idle, quiet = (month.measure(pulls_a_day, late) for pulls_a_day in (0, 1))
    print("action, an idle month", flush=True)
    is_met = print_rows(
        [
            (f"billed minutes: {idle.billed}", idle.billed < MAX_IDLE_MINUTES),
            (f"requests: {idle.requests}", True),
        ]
    )
    print("action, a quiet month")
    waits = [(f"minutes to {what}, most: {max(m):.0f}", True) for what, m in quiet.waits.items()]
    print_rows([(f"billed minutes: {quiet.billed}", True), (f"requests: {quiet.requests}", True)])
    print_rows(waits)
    return is_met


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--shape", choices=[*SHAPES, "month"])
    parser.add_argument("--sender", choices=LIMITS)
    parser.add_argument("--hours", type=int, default=2, help="how many to measure")
    parser.add_argument("--limit", action="store_true", help="enforce the token's rate limit")
    parser.add_argument("--routes", action="store_true", help="print the requests by route")
    parser.add_argument("--punctual", action="store_true", help="fire the schedule on time")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    met, late = [], not options.punctual
    for shape in (shape for shape in SHAPES if options.shape in (None, shape)):
        logs = {}
        for sender in [options.sender] if options.sender else LIMITS:
            print(f"{sender}, {shape} shape", flush=True)
            figures = measure(sender, shape, options.hours, options.limit, options.seed, late)
            met.append(report(sender, figures, options.routes))
            logs[sender] = figures.logs
        if len(logs) == len(LIMITS):
            ratio = logs["action"] / logs["server"]
            met.append(ratio <= MAX_LOG_RATIO)
            print(
                f"the Action's logs over the server's: {ratio:.1f}{'' if met[-1] else '  (MISSED)'}"
            )
    if options.shape in (None, "month") and options.sender != "server":
        met.append(report_months(late))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
