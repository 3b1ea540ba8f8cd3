"""The script that `panewise mine` replaces: read a FIMI file, run PyFIM, print `items (count)` lines.

Usage: python commands_peer.py FILE MIN_COUNT fpgrowth|eclat bytes|int
"""

import gc
import sys

import fim


def main(path: str, min_count: str, algorithm: str, item_type: str) -> None:
    gc.disable()
    with open(path, "rb") as lines:
        rows = list(map(bytes.split, lines)) if item_type == "bytes" else [list(map(int, x.split())) for x in lines]
    # PyFIM leaves out itemsets of items that are in every transaction, unless one transaction is empty.
    rows.append([])
    found = getattr(fim, algorithm)(rows, supp=-int(min_count), report="a")
    spell = bytes.decode if item_type == "bytes" else str
    sys.stdout.write("".join([f"{' '.join(map(spell, items))} ({count})\n" for items, count in found]))


if __name__ == "__main__":
    main(*sys.argv[1:])
