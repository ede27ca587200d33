from contextlib import suppress

from functions.update_status import status
from shared.errors import ApiError, PastDeadline
from shared.message import Clock, Done, Message, earlier
from shared.writer import carry_out
from shared.writes import Api


async def handle(message: Message, api: Api, clock: Clock) -> Done:
    snapshot, journal = message.open(), message.journal
    write, events = (
        status.writes(message.statuses, journal.error, snapshot) if message.statuses else (None, [])
    )
    if write and await carry_out([write], message, snapshot, api, clock):
        # Events are a courtesy, and losing one is no reason to reconcile again.
        with suppress(ApiError, PastDeadline):
            for event in events:
                await api.write(event, message.deadline)
    wrote = bool(journal.written or journal.outdated)
    done = message.done(journal.setback or ("written" if wrote else "unchanged"))
    if wrote and earlier(message.plan).recheck:
        done.again_at = snapshot.now
    return done
