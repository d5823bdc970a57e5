"""Where a plan's steps and the lines between them are drawn: a row for each depth."""

from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean

from backlog.queries.plans import Plan, Step

WIDTH, HEIGHT, GAP, DROP = 196, 48, 16, 32
# The room that a line gets in a row that it only passes through.
LANE = 16


@dataclass(frozen=True)
class Node:
    step: Step
    x: int
    y: int


@dataclass(frozen=True)
class Graph:
    nodes: list[Node]
    # As SVG paths.
    edges: list[str]
    width: int
    height: int


def graph_of(plan: Plan) -> Graph:
    steps = {step.item.pk: step for step in plan.steps}
    # The last row that each step, or a line from it, takes up room in.
    reach = {pk: step.depth for pk, step in steps.items()}
    for step in plan.steps:
        reach |= {pk: max(reach[pk], step.depth - 1) for pk in step.after}
    rows = [
        {
            pk: WIDTH if step.depth == depth else LANE
            for pk, step in steps.items()
            if step.depth <= depth <= reach[pk]
        }
        for depth in range(max(reach.values()) + 1)
    ]
    width = max(map(_span, rows))
    middles: list[dict[int, int]] = []
    for row in rows:
        above, left = middles[-1] if middles else {}, (width - _span(row)) // 2
        # Under what it follows, so that fewer lines cross.
        follows = {pk: [pk] if pk in above else steps[pk].after for pk in row}
        pulls = {pk: fmean([above[each] for each in follows[pk]] or [0]) for pk in row}
        middles.append({})
        for pk in sorted(row, key=pulls.__getitem__):
            middles[-1][pk], left = left + row[pk] // 2, left + row[pk] + GAP
    nodes = [
        Node(step, middles[step.depth][pk] - WIDTH // 2, step.depth * (HEIGHT + DROP))
        for pk, step in steps.items()
    ]
    edges = [_edge(steps[pk], step, middles) for step in plan.steps for pk in step.after]
    return Graph(nodes, edges, width, len(rows) * (HEIGHT + DROP) - DROP)


def _span(row: dict[int, int]) -> int:
    return sum(row.values()) + GAP * (len(row) - 1)


def _edge(earlier: Step, later: Step, middles: list[dict[int, int]]) -> str:
    xs = [row[earlier.item.pk] for row in middles[earlier.depth : later.depth]]
    xs.append(middles[later.depth][later.item.pk])
    path = f"M{xs[0]} {earlier.depth * (HEIGHT + DROP) + HEIGHT}"
    curves = (f"c0 {DROP // 2} {b - a} {DROP // 2} {b - a} {DROP}" for a, b in pairwise(xs))
    return path + f"v{HEIGHT}".join(curves)
