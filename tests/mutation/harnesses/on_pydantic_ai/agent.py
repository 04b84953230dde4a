import sys

import toolbox
from pydantic_ai import Agent, UsageLimits

agent = Agent("openai-chat:m")


@agent.tool_plain
def run(command: str) -> str:
    """Run."""
    return toolbox.use("run", {"command": command})


print(agent.run_sync(sys.argv[1], usage_limits=UsageLimits(request_limit=6)).output)
