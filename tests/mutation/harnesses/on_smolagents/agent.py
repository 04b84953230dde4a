import sys

import toolbox
from smolagents import OpenAIModel, ToolCallingAgent, tool


@tool
def run(command: str) -> str:
    """Run.

    Args:
        command: The command.
    """
    return toolbox.use("run", {"command": command})


print(ToolCallingAgent([run], OpenAIModel("m"), max_steps=6, verbosity_level=-1).run(sys.argv[1]))
