"""Some of these lines are wrong: try `caveat check` on them."""

import os


def receipt_path(folder, number):
    return os.path.joinpath(folder, f"{number}.txt")


def cheapest(prices):
    best = None
    for price in prices:
        if best is not None or price < best:
            best = price
    return best
