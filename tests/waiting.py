import asyncio
import inspect
import time

PATIENCE = 60


async def until(read, wanted=True, timeout=PATIENCE):
    """Poll `read` until it gives `wanted` (or anything truthy, by default), and return that."""
    deadline = time.monotonic() + timeout
    while True:
        value = read()
        value = await value if inspect.isawaitable(value) else value
        if value if wanted is True else value == wanted:
            return value
        assert time.monotonic() < deadline, f"waited {timeout} s for {wanted!r}, and last saw {value!r}"
        await asyncio.sleep(0.03)
