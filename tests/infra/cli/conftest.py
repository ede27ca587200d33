import itertools
import json
from typing import NamedTuple

import pytest
import yaml
from typer.testing import CliRunner

from infra.cli.errors import Refused
from infra.cli.main import app


class Ran(NamedTuple):
    code: int
    output: str

    @property
    def json(self):
        return json.loads(self.output)


@pytest.fixture
def plan(tmp_path, monkeypatch):
    """Runs `turnout plan`. Each list of objects, text or bytes becomes a file, and `options` follow."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    numbers = itertools.count(1)

    def run(*files, options=(), stdin=None):
        arguments = []
        for content in files:
            content = yaml.safe_dump_all(content) if isinstance(content, list) else content
            path = tmp_path / f"{next(numbers)}.yaml"
            path.write_bytes(content.encode() if isinstance(content, str) else content)
            arguments += ["-f", path.name]
        try:
            result = CliRunner().invoke(app, ["plan", *arguments, *options], stdin, catch_exceptions=False)
        except Refused as error:
            return Ran(1, str(error))
        return Ran(result.exit_code, result.output)

    return run
