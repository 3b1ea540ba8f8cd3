"""Closed itemsets, maximal itemsets and rules against PyFIM's own, and the top 100 against a plain mine."""

import argparse
from dataclasses import replace
from fractions import Fraction
from statistics import mean

import orjson

from benchmarks.cases import CASES, Case
from benchmarks.race import NO_BOUND, panes_of, race, slides
from panewise.miners.query import Query

_TOP = 100
_ROUNDS = 3


def _top_ratio(case: Case) -> float:
    """Return the time to mine each window at the count that its top 100 end on, over the time for the top 100."""
    panes, top = list(panes_of(case)), Query(min_count=1, top_k=_TOP)
    counts = iter([orjson.loads(records[0].data)["min_count"] for _, _, records in slides(case, top, panes)] * _ROUNDS)

    class Told(Query):
        def threshold(self, transactions: int) -> int:
            return next(counts)

    rounds = [
        [mean([s for s, _, _ in slides(case, query, panes)][1:]) for query in (Told(), top)] for _ in range(_ROUNDS)
    ]
    plain, ranked = map(min, zip(*rounds, strict=True))
    return float(plain / ranked)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("answers", nargs="*", default=["closed", "maximal", "rules", "top"])
    answers = parser.parse_args().answers
    targets = [f"top {_TOP} (target 1x)" if answer == "top" else f"{answer} (target 2x)" for answer in answers]
    print(f"| Case | {' | '.join(targets)} |\n|---|{'---:|' * len(answers)}")
    for case in CASES:
        if case.group not in ("short", "long"):
            continue
        plain, cells = Query(min_support=case.support, max_itemsets=NO_BOUND), []
        for answer in answers:
            if answer == "top":
                cells.append(f"{_top_ratio(case):.2f}x")
                continue
            rules = answer == "rules"
            result = race(
                case, replace(plain, kind="all" if rules else answer, rules=rules, min_confidence=Fraction(4, 5))
            )
            cells.append(f"{1000 * mean(result.ours):.1f} ms, {result.ratio:.1f}x")
        print(f"| {case.label} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
