"""JSON over HTTP for any vendor's client: typed errors, bounded retries and checked shapes."""

from backlog.agents.http.answers import Answer, BadRequest
from backlog.agents.http.client import ORDINARY, QUICK, Http, Patience, segment
from backlog.agents.http.shapes import WireModel, parse

__all__ = [
    "ORDINARY",
    "QUICK",
    "Answer",
    "BadRequest",
    "Http",
    "Patience",
    "WireModel",
    "parse",
    "segment",
]
