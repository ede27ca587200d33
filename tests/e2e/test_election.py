"""The election, on the real API server."""

import asyncio
import time
from contextlib import AsyncExitStack

import pytest

from functions.watcher.election import Election, lease_name
from functions.watcher.scheduler import GRACE
from shared import kinds
from shared.cluster import Cluster
from tests.faults.proxy import LOST, Proxy
from tests.waiting import until

DEADLINE = 1.25


class Candidate(Election):
    """Behind a proxy of its own. `asked` has each time at which it would have published."""

    def __init__(self, proxy, cluster, namespace, name, deadline):
        super().__init__(cluster, namespace, "turnout", name, deadline, lambda: None)
        self.proxy, self.asked = proxy, []
        self.tasks = [asyncio.create_task(self.run()), asyncio.create_task(self._ask())]

    async def _ask(self):
        while True:
            now = time.time()
            if self.may_publish:
                self.asked.append(now)
            await asyncio.sleep(0.005)

    def stop(self):
        for task in self.tasks:
            task.cancel()


@pytest.fixture
async def kube(namespaces):
    return await namespaces()


@pytest.fixture
async def candidate(local, kube, tmp_path_factory):
    async with AsyncExitStack() as stack:

        async def start(name, deadline=DEADLINE):
            proxy = await stack.enter_async_context(Proxy(local, tmp_path_factory.mktemp(name)))
            cluster = await stack.enter_async_context(Cluster(proxy.kubeconfig, agent="tests"))
            started = Candidate(proxy, cluster, kube.namespace, name, deadline)
            stack.callback(started.stop)
            await until(lambda: not started.error)
            return started

        yield start


async def pair(candidate, deadline=DEADLINE, standby_deadline=DEADLINE):
    leader = await candidate("leader", deadline)
    await until(lambda: leader.asked)
    return leader, await candidate("standby", standby_deadline)


def assert_waited_out(old, new, deadline=DEADLINE):
    """The last message that one could have issued is dead before the other may issue its first."""
    assert new.asked[0] > old.asked[-1] + deadline * (1 + GRACE)


async def test_a_leader_that_is_cut_off_stops_a_deadline_before_another_starts(candidate):
    leader, standby = await pair(candidate)
    leader.proxy.rule = lambda request: 503
    await until(lambda: standby.asked)
    assert_waited_out(leader, standby)

    leader.proxy.mend()
    await until(lambda: not leader.holding)


async def test_a_standby_waits_by_the_leaders_deadline_and_not_its_own(candidate):
    leader, standby = await pair(candidate, deadline=2.5)
    leader.proxy.rule = lambda request: 503
    await until(lambda: standby.asked)
    assert_waited_out(leader, standby, 2.5)


async def test_a_deleted_lease_is_waited_out(kube, candidate):
    leader, standby = await pair(candidate)
    leader.proxy.rule = lambda request: 503
    await kube.delete(kinds.LEASE, "turnout")
    await until(lambda: standby.asked)
    assert_waited_out(leader, standby)


async def test_a_released_lease_is_taken_at_once(candidate):
    # This Lease would last longer than `until` waits.
    leader, standby = await pair(candidate, deadline=100)
    assert not standby.asked
    leader.stop()
    await leader.release()
    assert not leader.may_publish
    await until(lambda: standby.asked)


async def test_of_many_that_start_together_one_leads(candidate):
    everyone = await asyncio.gather(*(candidate(f"watcher-{number}", 100) for number in range(5)))
    await until(lambda: any(each.asked for each in everyone))
    assert sum(each.holding for each in everyone) == 1


async def test_a_renewal_whose_reply_is_lost_costs_no_term(candidate):
    leader = await candidate("leader")
    await until(lambda: leader.asked)
    term = leader.term
    leader.proxy.rule = lambda request: LOST if request.method == "PATCH" else None
    await until(lambda: leader.proxy.spoiled and not leader.may_publish)
    leader.proxy.mend()
    await until(lambda: leader.may_publish)
    assert leader.term == term


async def test_a_machine_that_was_suspended_has_no_mandate(candidate, monkeypatch):
    leader = await candidate("leader", 100)
    assert leader.may_publish
    woken = time.time() + 3600
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: woken)
        assert not leader.may_publish


async def test_each_instance_id_has_a_valid_lease_of_its_own(kube):
    names = [lease_name(id) for id in ("", "blue", "Blue", "a-b", "a_b", "a.-b")]
    assert names[:2] == ["turnout", "turnout-blue"]
    for name in names:
        await kube.call("POST", kinds.LEASE.path(kube.namespace), {"metadata": {"name": name}})
    assert len(await kube.list(kinds.LEASE)) == len(names)
