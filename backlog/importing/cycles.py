from collections.abc import Iterable, Mapping
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter


def in_cycles(blockers: Mapping[str, Iterable[str]]) -> set[str]:
    """The keys that are on a cycle of blockers, or on the way from one cycle to another."""
    forwards, backwards = TopologicalSorter[str](), TopologicalSorter[str]()
    for key, others in blockers.items():
        for other in others:
            forwards.add(key, other)
            backwards.add(other, key)
    linked = {key for key, others in blockers.items() if others}
    return linked - _reachable(forwards) - _reachable(backwards)


def _reachable(sorter: TopologicalSorter[str]) -> set[str]:
    """All that can be put in order before a cycle gets in the way."""
    with suppress(CycleError):
        sorter.prepare()
    ordered: set[str] = set()
    while ready := sorter.get_ready():
        sorter.done(*ready)
        ordered.update(ready)
    return ordered
