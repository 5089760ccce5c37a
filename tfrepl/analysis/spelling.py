"""Finds the names that a mistyped one may have meant."""

from __future__ import annotations

from collections.abc import Iterable

_LEAST_SIMILARITY = 60


def closest(word: str, names: Iterable[str], limit: int = 3) -> list[str]:
    """Return up to `limit` of `names`, best first. A match may lack leading or trailing scopes."""
    from rapidfuzz import fuzz, process

    choices, wanted = list(names), word.lower()
    scopes = wanted.count("/") + 1
    lowered = [name.lower() for name in choices]
    tails = ["/".join(name.split("/")[-scopes:]) for name in lowered]
    heads = [name.rpartition("/")[0] for name in lowered]
    scores: dict[int, float] = {}
    for spellings, weight in ((lowered, 1.0), (tails, 0.95), (heads, 0.8)):
        matches = process.extract(
            wanted, spellings, scorer=fuzz.ratio, limit=limit, score_cutoff=_LEAST_SIMILARITY
        )
        for _, score, index in matches:
            scores[index] = max(scores.get(index, 0), score * weight)
    best = sorted(scores, key=lambda index: (-scores[index], index))
    return [choices[index] for index in best[:limit] if scores[index] > scores[best[0]] - 15]
