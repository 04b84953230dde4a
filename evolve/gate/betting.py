"""Testing by betting: the one argument that the gate's sequential tests share.

To test "the mean over tasks of x is at most m", for x in [-1, 1], start with a wealth of 1 and multiply it
by `1 + stake * (x - m) / (1 + m)` for each pair. A stake below 1 keeps the wealth positive. If the claim is
true, two ways of choosing tasks keep the expected wealth at 1 or less:

1. A sweep: every task once, all at the same stake. The pairs are independent, so the expected product is the
   product of the tasks' expected factors, which is at most their mean to the power n (the inequality of
   arithmetic and geometric means), and that mean is at most 1. This holds only for the whole sweep: part way
   through, the tasks that gain may have come first. So nothing is concluded before the sweep has ended.
2. A random draw: task t with chance p(t), at a stake proportional to 1 / (n * p(t)). The weight cancels the
   chance, so the expected factor depends on the plain mean over tasks alone, and is at most 1. The chances
   and the stake may depend on any earlier pair.

After a sweep, with random draws, the wealth is therefore a supermartingale that starts at an expectation of 1
or less. By Ville's inequality it ever reaches 1 / alpha with a chance of at most alpha, however often one
looks. An average over several bets is such a process too, and spares us from knowing the best bet.

Pairs in flight change nothing as long as they are counted in the order asked: each draw's weight is fixed
when it is asked, and its task is drawn independently of the results that are still out.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

Bets = tuple[tuple[float, float], ...]

TOP_STAKE = 0.97
# (bet, share of the starting wealth). Small bets suit a small gain in noise, the top one a change that
# almost never loses a pair.
BETS: Bets = ((0.1, 0.02), (0.29, 0.63), (0.55, 0.11), (TOP_STAKE, 0.24))


class Draw(NamedTuple):
    """How a pair's task was chosen."""

    weight: float = 1.0
    """1 / (n * the task's chance)."""
    top_bet: float = TOP_STAKE
    """The largest bet that keeps the stake below 1 on every task that could have been drawn."""


EVEN = Draw()


class Wealth:
    """Evidence that the mean of x is above `null`."""

    __slots__ = ("_bets", "_null", "_parts", "value")

    def __init__(self, null: float = 0.0, bets: Bets = BETS) -> None:
        self._null = null
        self._bets = [bet for bet, _ in bets]
        self._parts = [share for _, share in bets]
        self.value = 1.0

    def add(self, x: float, draw: Draw = EVEN) -> None:
        step = draw.weight * (x - self._null) / (1 + self._null)
        top = draw.top_bet
        self._parts = [
            part * (1 + (bet if bet < top else top) * step)
            for part, bet in zip(self._parts, self._bets, strict=True)
        ]
        self.value = sum(self._parts)

    def leading_bet(self) -> float:
        """The bets' mean, weighted by what each has earned."""
        earned = sum(part * bet for part, bet in zip(self._parts, self._bets, strict=True))
        return earned / self.value if self.value else self._bets[0]


def lower_bound(xs: Sequence[float], draws: Sequence[Draw], alpha: float) -> float:
    """The largest null mean that `Wealth` rejects on these pairs. Wealth falls as the null rises."""
    bets, shares = np.array(BETS).T
    weights, tops = np.array([draw.weight for draw in draws]), np.array([draw.top_bet for draw in draws])
    stakes = np.minimum(bets[:, None], tops) * weights
    kept, staked, log_shares = 1 - stakes, stakes * (1 + np.array(xs)), np.log(shares)
    low, high = -1.0, 1.0
    for _ in range(12):
        null = (low + high) / 2
        log_wealth = np.logaddexp.reduce(np.log(kept + staked / (1 + null)).sum(axis=1) + log_shares)
        low, high = (null, high) if log_wealth >= -math.log(alpha) - 1e-9 else (low, null)
    return low
