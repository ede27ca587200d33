import re
from pathlib import Path
from typing import get_args

import pytest
import yaml

from shared.message import Outcome
from tests.infra.deploy.series import declared

FILE = Path(__file__).parents[3] / "infra/deploy/components/alerts/rules.yaml"
RULES = [rule for group in yaml.safe_load(FILE.read_bytes())["spec"]["groups"] for rule in group["rules"]]


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule["alert"])
def test_an_alert_names_only_metrics_labels_and_outcomes_that_exist(rule):
    expression, known = rule["expr"], declared()
    names = set(re.findall(r"turnout_\w+", expression))
    assert names
    assert names <= known.keys()

    grouped = set(re.findall(r"\w+", " ".join(re.findall(r"by \((.*?)\)", expression))))
    matched = set(re.findall(r'(\w+)=~?"', expression))
    assert all(grouped | matched <= known[name] | {"le"} for name in names)
    assert set(re.findall(r"\$labels\.(\w+)", rule["annotations"]["summary"])) <= grouped
    for outcomes in re.findall(r'outcome=~?"(.*?)"', expression):
        assert set(outcomes.split("|")) <= set(get_args(Outcome))
