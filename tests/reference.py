"""Answers worked out the slow and obvious way, sharing no code with the product."""

from collections import Counter
from fractions import Fraction
from itertools import combinations
from math import ceil


def brute_force(rows, min_count):
    """Return {frozenset: count} of the frequent itemsets, by counting every subset of every row."""
    counts = Counter()
    for row, repeats in Counter(map(frozenset, rows)).items():
        for length in range(1, len(row) + 1):
            for subset in combinations(row, length):
                counts[frozenset(subset)] += repeats
    return {itemset: count for itemset, count in counts.items() if count >= min_count}


def _listed(counts, min_count, query):
    frequent = {itemset: count for itemset, count in counts.items() if count >= min_count}
    covered = set()
    if query.kind != "all":
        for itemset, count in frequent.items():
            subsets = (itemset - {item} for item in itemset)
            covered.update(subset for subset in subsets if query.kind == "maximal" or frequent.get(subset) == count)
    listed = [
        (sorted(itemset), count)
        for itemset, count in frequent.items()
        if itemset not in covered
        and query.min_length <= len(itemset) <= (query.max_length or len(itemset))
        and itemset >= set(query.with_items)
    ]
    return sorted(listed, key=lambda pair: (-pair[1], len(pair[0]), pair[0]))


def _rules(listed, counts, transactions, query):
    rules = []
    for items, count in listed:
        for consequent in items if len(items) > 1 else ():
            antecedent = [item for item in items if item != consequent]
            confidence = Fraction(count, counts[frozenset(antecedent)])
            lift = confidence * transactions / counts[frozenset([consequent])]
            if confidence >= query.min_confidence and lift >= query.min_lift:
                rule = {"antecedent": antecedent, "consequent": [consequent], "count": count}
                rules.append(rule | {"confidence": float(confidence), "lift": float(lift)})
    return rules


def answer_at(rows, query, min_count):
    """Return the `itemsets` and `rules` of a result at one minimum count, and whether they are within the bound."""
    counts = brute_force(rows, min_count)
    listed = _listed(counts, min_count, query)
    fits = min(len(listed), query.top_k or len(listed)) <= query.max_itemsets
    listed = listed[: query.top_k]
    answer = {"itemsets": [{"items": items, "count": count} for items, count in listed]}
    if query.rules:
        answer["rules"] = _rules(listed, counts, len(rows), query)
    return answer, fits and len(answer.get("rules", ())) <= query.max_itemsets


def threshold(rows, query):
    return query.min_count or max(1, ceil(query.min_support * len(rows)))
