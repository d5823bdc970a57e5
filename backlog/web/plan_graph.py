"""Where a plan's steps and the lines between them are drawn: a row for each depth."""

from dataclasses import dataclass
from itertools import groupby

from backlog.queries.plans import Plan, Step

WIDTH, HEIGHT, GAP, DROP = 196, 48, 16, 32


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
    rows = [list(steps) for _, steps in groupby(plan.steps, key=lambda step: step.depth)]
    width = max(map(len, rows)) * (WIDTH + GAP) - GAP
    nodes: dict[int, Node] = {}
    for depth, row in enumerate(rows):
        # Under what it follows, so that fewer lines cross.
        row.sort(key=lambda step: sum(nodes[pk].x for pk in step.after) / (len(step.after) or 1))
        left = (width - (len(row) * (WIDTH + GAP) - GAP)) // 2
        for place, step in enumerate(row):
            nodes[step.item.pk] = Node(step, left + place * (WIDTH + GAP), depth * (HEIGHT + DROP))
    edges = [_edge(nodes[pk], node) for node in nodes.values() for pk in node.step.after]
    return Graph(list(nodes.values()), edges, width, len(rows) * (HEIGHT + DROP) - DROP)


def _edge(earlier: Node, later: Node) -> str:
    x1, y1, x2, y2 = earlier.x + WIDTH // 2, earlier.y + HEIGHT, later.x + WIDTH // 2, later.y
    return f"M{x1} {y1}C{x1} {y1 + DROP // 2} {x2} {y2 - DROP // 2} {x2} {y2}"
