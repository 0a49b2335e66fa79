"""As calls.mts, with the official Python client."""

import asyncio
import json
import sys

from mcp import ClientSession
from mcp.client.streamable_http import streamable_http_client
from mcp.types import TextContent


async def main() -> None:
    ended = asyncio.create_task(asyncio.to_thread(sys.stdin.read))
    async with streamable_http_client(sys.argv[1]) as streams, ClientSession(*streams) as session:
        await session.initialize()
        number = 0
        while not ended.done():
            text = (await session.call_tool("run_query", {"query": f"SELECT {number}"})).content[0]
            assert isinstance(text, TextContent)
            assert json.loads(text.text).get("rows") == [[number]], text.text
            print(number, flush=True)
            number += 1


asyncio.run(main())
