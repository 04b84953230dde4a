import asyncio

import toolbox
from openai import AsyncOpenAI


class Backend:
    def __init__(self):
        self.api = AsyncOpenAI().chat.completions

    async def ask(self, log):
        options = {"model": "m", "messages": log, "tools": toolbox.CHAT}
        for _ in range(3):
            try:
                return (await self.api.create(**options)).choices[0].message
            except Exception as error:
                problem = error
                await asyncio.sleep(1)
        raise RuntimeError("the model is out of reach") from problem
