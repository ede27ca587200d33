import os

from infra.crds import own_crds
from infra.local.crds import read_crds
from infra.local.istio import stand_in_crds


def crds_under_test():
    folder = os.environ.get("TURNOUT_TEST_CRDS")
    return read_crds(folder) if folder else [*own_crds(), *stand_in_crds()]
