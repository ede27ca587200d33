"""How a command fails."""


class Refused(Exception):
    """The command cannot do what was asked. The message says why."""


def printable(value: object) -> str:
    """On one line, with control and direction characters spelled out."""
    line = str(value)
    return line if line.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in line)
