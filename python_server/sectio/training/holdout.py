"""Sets whole cases aside, so that a model is judged on patients that it has never seen."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable

from sectio.errors import SectioError

HELD_SHARE = 0.2


def held_out_cases(slides: Iterable[tuple[str, Iterable[str]]]) -> set[str]:
    """From each slide's case and the kinds of label that it has. The same cases always give the same choice.

    The choice covers as many kinds as it can, and never takes the last case of a kind away from training.
    """
    kinds: dict[str, set[str]] = defaultdict(set)
    for case, found in slides:
        kinds[case].update(found)
    if len(kinds) < 2:
        raise SectioError(
            "Training needs slides of at least two cases, since one is set aside to tell whether the model got better."
        )
    left = Counter(kind for found in kinds.values() for kind in found)
    candidates = sorted(kinds, key=lambda case: hashlib.sha256(case.encode(errors="replace")).digest())
    held: set[str] = set()
    covered: set[str] = set()
    while candidates := [case for case in candidates if case not in held and all(left[k] > 1 for k in kinds[case])]:
        case = max(candidates, key=lambda case: len(kinds[case] - covered))
        wanted = round(len(kinds) * (HELD_SHARE if kinds[case] <= covered else 2 * HELD_SHARE))
        if held and len(held) >= wanted:
            break
        held.add(case)
        covered |= kinds[case]
        left.subtract(kinds[case])
    if not held:
        rare = ", ".join(sorted(kind for kind, count in left.items() if count == 1))
        raise SectioError(f"No case can be set aside to judge the model by. Annotate a second case with: {rare}.")
    return held
