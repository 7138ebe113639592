"""An MCP server made with the official package: on stdio, or over HTTP on the socket whose number it is given."""

import asyncio
import os
import socket
import sys

import uvicorn
from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

server = MCPServer("wiki", log_level="ERROR")
reads = server.tool(annotations=ToolAnnotations(read_only_hint=True))
pages = {"launch": "The launch is on Friday."}


@reads
def read_page(title: str) -> str:
    """Read a page of the wiki."""
    if title not in pages:
        raise ToolError(f"There is no page {title}.")
    return pages[title]


@server.tool()
def edit_page(title: str, text: str) -> str:
    """Change a page of the wiki."""
    pages[title] = text
    return "Saved."


@server.tool(name="page.delete", annotations=ToolAnnotations(read_only_hint=False))
def delete_page(title: str) -> str:
    return pages.pop(title)


@reads
def logo() -> Image:
    return Image(data=b"\x89PNG", format="png")


@reads
def about(context: Context) -> dict:
    headers = getattr(context.request_context.request, "headers", {})
    token = headers.get("x-wiki") or os.environ.get("WIKI")
    return {"pid": os.getpid(), "token": token, "length": len(token or ""), "inherited": "OPENAI_API_KEY" in os.environ}


@reads
async def stall() -> str:
    await asyncio.sleep(120)
    return "late"


@reads
def crash() -> str:
    os._exit(1)


if __name__ == "__main__":
    if sys.argv[1:]:
        config = uvicorn.Config(server.streamable_http_app(), log_level="critical")
        uvicorn.Server(config).run([socket.socket(fileno=int(sys.argv[1]))])
    else:
        server.run()
