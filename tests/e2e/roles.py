"""turnout as infra/deploy runs it: each part alone, with its own ServiceAccount and its own NATS user."""

import re

from infra.compose.passwords import EXPLAIN
from tests.e2e.pipeline import Pipeline
from tests.e2e.shipped import PARTS, ShippedNats
from tests.waiting import until

# The API server's words for a 403 from RBAC. One from a quota is some test's own doing.
_FORBIDDEN = re.compile(
    r".*(?:forbidden: User .{1,2}system:serviceaccount|cannot set (?:blockOwnerDeletion|an ownerRef)).*"
)


class ConfinedPipeline(Pipeline):
    """Fails on exit if any part was refused anything. Commands run as the admin, and as NATS's `explain`."""

    def __init__(self, local, directory, options, kubeconfigs):
        super().__init__(local, directory, options, PARTS)
        self._kubeconfigs = kubeconfigs
        self._audit_start = local.audit_log.stat().st_size

    def _nats(self):
        server = ShippedNats(self._directory / "nats")
        self._extra_env = server.login(EXPLAIN)
        return server

    async def __aenter__(self):
        await super().__aenter__()
        try:
            await until(lambda: len(self.logs("started")) >= len(PARTS))
        except BaseException:
            await self._stop()
            raise
        return self

    def _serving(self):
        assert not (refused := self.refusals()), refused[0]
        return super()._serving()

    async def start(self, name, *options, env=None):
        kubeconfig = self._kubeconfigs.get(name, self._directory / "no-kubeconfig")
        own = {"KUBECONFIG": str(kubeconfig), **self.nats.login(name)}
        return await super().start(name, *options, env=own | (env or {}))

    def refusals(self):
        """The audit log has every write, even an Event whose failure nobody logs. The logs have the reads."""
        with self._local.audit_log.open() as audit:
            audit.seek(self._audit_start)
            said = [line for line in audit if '"code":403' in line and "serviceaccounts:" in line]
        said += [line for line in self.output().splitlines() if "forbidden" in line]
        return [line for line in said if _FORBIDDEN.match(line)] + self.nats.violations()

    async def __aexit__(self, *_):
        await super().__aexit__()
        assert not (refused := self.refusals()), "\n".join(refused[:5])
