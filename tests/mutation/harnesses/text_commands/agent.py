"""No tool calling: commands are fenced blocks in the reply."""

import re
import sys

import openai
import toolbox

client = openai.OpenAI()
messages = [{"role": "user", "content": sys.argv[1]}]
for _ in range(6):
    text = client.chat.completions.create(model="m", messages=messages).choices[0].message.content
    command = re.search(r"```bash\n(.*?)\n```", text, re.S)
    if not command:
        print(text)
        break
    messages.append({"role": "assistant", "content": text})
    messages.append({"role": "user", "content": toolbox.use("run", {"command": command[1]})})
