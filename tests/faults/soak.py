"""Random kills, backend faults, damaged records and lost leases, beside `tofu apply` under the same kills."""

import argparse
import os
import random
import sys
import tempfile
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from tests.faults.rig import KINDS, Damage, Fault, Rig
from tests.support import toolchain
from tests.support.services import Minio

MANY, PARALLELISM, LATENCY = 8, 4, 0.03
CALLS = 7 + MANY
MOMENTS = 40


def trial(rig, seed):
    """Counts of what happened, by (whose figure, name)."""
    chance, counts = random.Random(seed), Counter()
    # `tofu` makes other writes, so only a kill that follows a call can be the same for both.
    is_shared = chance.random() < 1 / 3
    first = Fault("kill", chance.randint(1, CALLS), chance.uniform(0, 2 * LATENCY), counts_writes=False)
    faults = [first] if is_shared else [random_fault(chance, MOMENTS >> depth) for depth in range(chance.randint(1, 4))]

    rig.reset()
    struck = [fault.kind for fault in faults if rig.apply(fault)]
    if not is_shared:
        for kind, inject in (("damaged record", rig.damage_record), ("lost lease", rig.lose_lease)):
            if chance.random() < 0.3 and inject(chance):
                struck.append(kind)
    counts.update(("fault", kind) for kind in struck)
    damage = Damage()
    rig.finish(damage, recovers_first=chance.random() < 0.5)
    tally(counts, "all", damage)
    if is_shared and struck:
        rig.reset()
        if rig.apply_with_tofu(first):
            tally(counts, "ours", damage)
            rig.finish_with_tofu(theirs := Damage())
            tally(counts, "tofu", theirs)
    return counts


def random_fault(chance, moments):
    kind = chance.choice(["kill", "kill", "kill", *KINDS])
    return Fault(kind, chance.randint(1, moments), chance.choice([0, chance.uniform(0, 2 * LATENCY)]))


def tally(counts, whose, damage):
    counts[whose, "runs"] += 1
    counts[whose, "results lost"] += len(damage.lost)
    counts[whose, "duplicates"] += damage.duplicates
    counts[whose, "stuck locks"] += damage.stuck_locks
    counts[whose, "creates in doubt"] += damage.doubts["create"]
    counts[whose, "provisioners in doubt"] += damage.doubts["provision"]


def work(first_seed, step, faults):
    os.environ.update(toolchain.environment())
    counts, seed = Counter(), first_seed
    with (
        tempfile.TemporaryDirectory() as folder,
        Minio() as minio,
        Rig(Path(folder), minio, many=MANY, parallelism=PARALLELISM, latency=LATENCY) as rig,
    ):
        while sum(count for (whose, _), count in counts.items() if whose == "fault") < faults:
            try:
                found = trial(rig, seed)
            except AssertionError:
                found = Counter({("all", "runs that went wrong"): 1, ("fault", "unknown"): 1})
                traceback.print_exc()
            if is_bad(found):
                print(f"Seed {seed}: {dict(+found)}", flush=True)
            counts.update(found)
            seed += step
    return counts


def is_bad(counts):
    return any(counts["all", name] for name in ("results lost", "duplicates", "stuck locks", "runs that went wrong"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=500, help="how many must strike")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    counts, workers = Counter(), options.workers
    with ProcessPoolExecutor(workers) as pool:
        share = -(-options.faults // workers)
        for result in [pool.submit(work, options.seed + index, workers, share) for index in range(workers)]:
            counts.update(result.result())

    faults = {kind: count for (whose, kind), count in sorted(counts.items()) if whose == "fault"}
    print(f"{sum(faults.values())} faults: {', '.join(f'{count} {kind}' for kind, count in faults.items())}\n")
    print(f"{'':24}{'all faults':>12}{'shared kills':>14}{'tofu apply':>12}")
    for name in [name for whose, name in counts if whose == "all"]:
        print(f"{name:24}{counts['all', name]:12}{counts['ours', name]:14}{counts['tofu', name]:12}")
    sys.exit(is_bad(counts))


if __name__ == "__main__":
    main()
