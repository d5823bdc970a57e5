"""Reading an answer's body, within a size and a time, however it is packed."""

import time
from collections.abc import Iterator

import httpx

from backlog import limits
from backlog.agents.errors import InvalidResponse

# Only one layer of this is accepted. It unpacks to a thousand times its size at most.
ENCODING = "gzip"
SLICE_BYTES = 4096


def unpacked(response: httpx.Response, *, sender: str, deadline: float) -> Iterator[bytes]:
    """Both what arrives and what it unpacks to are bounded: either can be endless alone."""
    encoding = response.headers.get("Content-Encoding", "").lower() or "identity"
    if encoding not in (ENCODING, "identity"):
        raise InvalidResponse(f"{sender} compressed its answer in a way that we did not ask for.")
    arriving = _within_size(_slices(response, deadline), sender)
    decoder = httpx.Response(200, headers={"Content-Encoding": encoding}, content=arriving)
    try:
        yield from _within_size(decoder.iter_bytes(), sender)
    except httpx.DecodingError:
        raise InvalidResponse(f"{sender} sent a damaged compressed answer.") from None


def _slices(response: httpx.Response, deadline: float) -> Iterator[bytes]:
    for chunk in response.iter_raw():
        for start in range(0, len(chunk), SLICE_BYTES):
            yield chunk[start : start + SLICE_BYTES]
        # httpx times each chunk alone, so a trickle would never time out.
        if time.monotonic() > deadline:
            raise httpx.ReadTimeout("timed out")


def _within_size(chunks: Iterator[bytes], sender: str) -> Iterator[bytes]:
    size = 0
    for chunk in chunks:
        size += len(chunk)
        if size > limits.ANSWER_BYTES:
            raise InvalidResponse(f"{sender} sent an answer over {limits.ANSWER_BYTES >> 20} MB.")
        yield chunk
