from config import MAX_MATCHES

PATH = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}
TEXT = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
TOOLS = [
    {"type": "function", "function": {"name": "read", "description": "Looks at files.", "parameters": PATH}},
    {
        "type": "function",
        "function": {"name": "search", "description": "Looks in files.", "parameters": TEXT},
    },
]


def read(files, path):
    return files.get(path, f"Error: No such file or directory: {path}")


def search(files, text):
    matches = [f"{path}:1: {content}" for path, content in files.items() if text in content]
    return "\n".join(matches[:MAX_MATCHES]) or "No matches."


HANDLERS = {"read": read, "search": search}
