"""What every vendor's simulator shares: routing, the request log, latency and faults."""

import gzip
import random
import re
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from backlog.simulator.exchange import Call, HangUp, Refusal, Response
from backlog.simulator.faults import Drop, Fault, Html, Injection, Malformed, Stall, Status
from backlog.simulator.server import HOST, LoopbackServer

WEB_PAGE = b"<!doctype html><html><title>Unavailable</title><h1>Nothing is here.</h1></html>"


@dataclass(frozen=True)
class Route:
    name: str
    method: str
    pattern: str  # A regular expression below the base path. Its groups go to the handler.
    handler: Callable[..., Any]


class Simulator(ABC):
    """A subclass supplies `base_path`, `routes`, `perform` and `render_refusal`."""

    base_path = ""
    routes: Sequence[Route] = ()

    def __init__(self, *, key: str, port: int = 0) -> None:
        self.key = key
        self.port = port
        self.latency = 0.0  # Seconds added to each answer.
        self.gzip = False  # Compress answers for clients that accept it.
        self.calls: list[Call] = []
        self.random = random.Random(0)  # Decides which calls a fault's `chance` hits.
        self.lock = threading.RLock()  # Guards all simulated state. Never held during a wait.
        self._in_flight: list[Call] = []
        self._injections: list[Injection] = []
        self._healed = threading.Event()
        self._stopped = threading.Event()
        self._server: LoopbackServer | None = None

    @abstractmethod
    def perform(self, call: Call, route: Route, arguments: Sequence[str]) -> Response:
        """Check the key and run the route's handler, or raise Refusal. The lock is held."""

    @abstractmethod
    def render_refusal(self, refusal: Refusal) -> Response:
        """Put an error in the vendor's format."""

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.port}{self.base_path}"

    def start(self) -> Self:
        """Listen. After a `stop`, the port and all state are as they were."""
        if self._server is None:
            self._stopped = threading.Event()
            self._server = LoopbackServer(self.port, self._answer)
            self.port = self._server.port
        return self

    def stop(self) -> None:
        if self._server is not None:
            self._server.close()
            self._server = None
            self._stopped.set()
            self._release_stalls()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *exc_info: object) -> None:
        self.stop()

    def count(self, *names: str) -> int:
        """How many logged calls have one of these names, or how many there are in all."""
        self._check_names(names)
        return sum(not names or call.name in names for call in self.calls)

    def overlaps(self, call: Call) -> bool:
        """Whether another call of the same name has been performed but is not yet answered."""
        return any(other.name == call.name for other in self._in_flight)

    def inject(
        self,
        fault: Fault,
        on: str | tuple[str, ...] | None = None,
        times: int | None = 1,
        after: bool = False,
        chance: float = 1.0,
    ) -> None:
        """Spoil the next `times` calls (None: for ever) that are named in `on` (None: any).

        With `after`, the call takes effect and only its answer is spoiled.
        A call meets at most one fault: the earliest injected.
        """
        names = (on,) if isinstance(on, str) else on
        self._check_names(names or ())
        with self.lock:
            self._injections.append(Injection(fault, names, times, after, chance))

    def heal(self) -> None:
        """Remove every fault."""
        with self.lock:
            self._injections.clear()
            self._release_stalls()

    def _check_names(self, names: Sequence[str]) -> None:
        # A misspelt name would otherwise make a test that cannot fail.
        if unknown := set(names) - {route.name for route in self.routes}:
            raise ValueError(f"No such call: {', '.join(sorted(unknown))}")

    def _release_stalls(self) -> None:
        with self.lock:
            self._healed.set()
            self._healed = threading.Event()

    def _answer(self, call: Call) -> Response:
        route, arguments = self._resolve(call)
        with self.lock:
            if route:
                call.name = route.name
            self.calls.append(call)
            injection = self._draw_injection(call.name)
            call.fault = injection and injection.fault
            healed, stopped = self._healed, self._stopped

        def proceed() -> Response:
            return self._proceed(call, route, arguments, stopped)

        if injection is None:
            response = proceed()
        elif isinstance(injection.fault, Stall):
            held_back = proceed() if injection.after else None
            healed.wait(injection.fault.seconds)
            response = held_back or proceed()
        else:
            if injection.after:
                proceed()
            else:
                stopped.wait(self.latency)
            response = self._render_fault(injection.fault)
        if stopped.is_set():
            raise HangUp
        call.status = response.status
        return self._compress(call, response)

    def _resolve(self, call: Call) -> tuple[Route | None, Sequence[str]]:
        for route in self.routes:
            match = re.fullmatch(self.base_path + route.pattern, call.path)
            if match and route.method == call.method:
                return route, match.groups()
        return None, ()

    def _draw_injection(self, name: str) -> Injection | None:
        for injection in self._injections:
            if injection.awaits(name) and self.random.random() < injection.chance:
                if injection.remaining is not None:
                    injection.remaining -= 1
                return injection
        return None

    def _proceed(
        self, call: Call, route: Route | None, arguments: Sequence[str], stopped: threading.Event
    ) -> Response:
        if stopped.is_set():
            raise HangUp
        with self.lock:
            try:
                if route is None:
                    raise Refusal(404)
                response = self.perform(call, route, arguments)
            except Refusal as refusal:
                response = self.render_refusal(refusal)
            self._in_flight.append(call)
        stopped.wait(self.latency)
        with self.lock:
            self._in_flight.remove(call)
        return response

    def _render_fault(self, fault: Status | Html | Malformed | Drop) -> Response:
        match fault:
            case Status(code, status, retry_after, message):
                response = self.render_refusal(Refusal(code, message, status))
                headers = {} if retry_after is None else {"Retry-After": str(retry_after)}
                return replace(response, headers=response.headers | headers)
            case Html(code):
                return Response(code, WEB_PAGE, "text/html; charset=UTF-8")
            case Malformed():
                return Response(content=b'{"name": "cut sho')
            case Drop():
                raise HangUp

    def _compress(self, call: Call, response: Response) -> Response:
        wanted = self.gzip and "gzip" in call.headers.get("accept-encoding", "")
        if not wanted or response.status == 304:
            return response
        headers = response.headers | {"Content-Encoding": "gzip"}
        return replace(response, content=gzip.compress(response.content), headers=headers)
