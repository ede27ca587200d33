from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Options:
    """What one run of a scenario is told. `python -m tests.benchmarks --help` explains each."""

    directory: Path
    size: int
    samples: int = 20
    contenders: tuple[str, ...] = ()
    controllers: dict[str, str] = field(default_factory=dict)
    concurrency: int | None = None
    max_in_flight: int | None = None
    mesh_only: bool = False
    turnout_options: tuple[str, ...] = ()
    idle_seconds: float = 20
