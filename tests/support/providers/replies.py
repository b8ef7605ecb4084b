"""An HTTP reply, and the failures that a test can put in place of a good one."""

import json
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Reply:
    status: int
    body: str | bytes
    headers: dict = field(default_factory=dict)


def as_json(body, status=200):
    return Reply(status, json.dumps(body), {"Content-Type": "application/json"})


def chart_error(status, code, description):
    return as_json({"chart": {"result": None, "error": {"code": code, "description": description}}}, status)


RATE_LIMIT = Reply(429, "Too Many Requests")
SERVER_ERROR = chart_error(500, "Internal Server Error", "Internal Server Error")
UNAUTHORISED = as_json({"finance": {"error": {"code": "Unauthorized", "description": "Invalid Crumb"}}}, 401)
HTML = Reply(200, "<html><body>Please sign in</body></html>")
BE_RIGHT_BACK = Reply(200, "<html><body><h1>Will be right back...</h1></body></html>")
EMPTY = Reply(200, "")
GRAPHQL_ERROR = as_json({"errors": [{"message": "upstream failed"}], "data": {"lightyearList": None}})

# These depend on the route, so the server acts them out.
NOT_FOUND = "the provider's own answer for a symbol or series that it lacks"
NO_BARS = "a well-formed 200 with no rows"
STALL = "no answer until the server is healed or closed"
