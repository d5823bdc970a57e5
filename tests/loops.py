import asyncio
from concurrent.futures import ThreadPoolExecutor


def run_apart(coroutine):
    """In a thread of its own, since a browser test may have left a loop in this one."""
    with ThreadPoolExecutor() as pool:
        return pool.submit(asyncio.run, coroutine).result()
