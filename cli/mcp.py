"""`regimes mcp`."""

from contextlib import suppress

from regimes.cli.options import HomeOption
from regimes.core.errors import BadInputError
from regimes.tasks.home import Home


def mcp(home: HomeOption = None) -> None:
    """Answer an assistant's questions, as an MCP server on standard input and output. It only reads."""
    try:
        from regimes.tasks.api.assistant import serve
    except ImportError as error:
        raise BadInputError(
            f"this needs the MCP SDK: install regimes with the extra, as regimes[mcp] ({error})"
        ) from None

    with suppress(KeyboardInterrupt):
        serve(Home.locate(home))
