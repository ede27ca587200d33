"""JSON as Go writes it, for matching what the API server and Argo wrote."""

_ESCAPES = {ord(character): f"\\u{ord(character):04x}" for character in "<>&\u2028\u2029"}


def escaped_as_go(json: str) -> str:
    return json.translate(_ESCAPES)
