"""Large inputs, each beside its small case. `large` and `cli` share them."""

from tests.benchmarks.workloads.rollouts import Rollouts
from tests.benchmarks.workloads.routes import Routes
from tests.benchmarks.workloads.services import Services

# 100 KB as JSON.
LARGE_CONTAINER = {"env": [{"name": f"SETTING_{n:03}", "value": f"{n:03}-" * 42} for n in range(500)]}


async def routes(stage):
    cases = {
        "Route": Routes(stage, "route", 1),
        "Route, 20 targets and tags": Routes(stage, "route-targets", 1, targets=20, tagged=True),
    }
    for case in cases.values():
        await case.prepare()
        await case.create()
    return cases


async def services(stage):
    cases = {
        "Service": Services(stage, "service", 1),
        "Service, 100 KB template": Services(stage, "service-template", 1, LARGE_CONTAINER),
    }
    for case in cases.values():
        await case.prepare()
        await case.create()
    return cases


async def rollouts(stage):
    promotions = stage.options.samples
    cases = {
        "Rollout": Rollouts(stage, "rollout", 1, promotions),
        "Rollout, 100 KB template": Rollouts(stage, "rollout-template", 1, promotions, LARGE_CONTAINER),
        "Rollout, 200 routes": Rollouts(stage, "rollout-routes", 1, promotions, routes=200),
    }
    return {name: await case.prepare() for name, case in cases.items()}


# A Route's hand-made Revisions must be someone else's, so Routes and Services cannot share a turnout.
BY_KINDS = {"route": (routes,), "service,rollout": (services, rollouts)}
