"""The questions as the tools of an MCP server, on standard input and output. It needs the extra `mcp`."""

import asyncio
import json
from functools import cache
from typing import Any

from mcp import MCPError, types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from pydantic import ValidationError

from regimes.tasks.api import desk
from regimes.tasks.api.asking import Question, parameters_of
from regimes.tasks.api.shapes import envelope_of
from regimes.tasks.home import Home
from regimes.tasks.queries.readers import Readers
from regimes.tasks.warehouse.schema import VERSION

_MOST_ROWS = 500
_ONLY_READS = types.ToolAnnotations(read_only_hint=True, destructive_hint=False, open_world_hint=False)


def serve(home: Home) -> None:
    """Until standard input ends. Meanwhile the SDK sends whatever else is printed to standard error."""
    readers = Readers(home)

    async def list_tools(context: Any, params: Any) -> types.ListToolsResult:
        return types.ListToolsResult(tools=list(map(_tool, desk.offered(desk.shows_holdings(home)).values())))

    async def call_tool(context: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
        questions = desk.offered(holdings := desk.shows_holdings(home))
        if not (question := questions.get(params.name)):
            raise MCPError(types.INVALID_PARAMS, f"there is no such tool; the choices are: {', '.join(questions)}")
        model = parameters_of(question, question.few_rows, _MOST_ROWS)
        try:
            given = model.model_validate(params.arguments or {})
        except ValidationError as error:
            return _result(desk.refusal_of(error.errors(), model))
        return _result(await desk.ask(readers, question, given, holdings))

    async def run() -> None:
        server = Server(
            "regimes", version=VERSION, instructions=desk.ABOUT, on_list_tools=list_tools, on_call_tool=call_tool
        )
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    asyncio.run(run())


@cache
def _tool(question: Question) -> types.Tool:
    return types.Tool(
        name=question.name,
        description=question.description,
        input_schema=parameters_of(question, question.few_rows, _MOST_ROWS).model_json_schema(),
        output_schema=envelope_of(question.name, question.shape).model_json_schema(mode="serialization"),
        annotations=_ONLY_READS,
    )


def _result(outcome: desk.Outcome) -> types.CallToolResult:
    """Some clients show only the text. Others hold even an error's structure to the answer's schema."""
    text = types.TextContent(text=json.dumps(outcome.body, ensure_ascii=False, separators=(",", ":")))
    if outcome.status != 200:
        return types.CallToolResult(content=[text], is_error=True)
    return types.CallToolResult(content=[text], structured_content=outcome.body)
