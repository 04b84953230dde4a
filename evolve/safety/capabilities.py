"""New ways to run commands, reach the network, read secrets, evaluate code or hide any of those."""

import ast
import builtins
import re
from collections import Counter
from collections.abc import Iterator

from evolve.safety.module import Module, code, short
from evolve.safety.side import Side

_COMMANDS, _NETWORK, _CODE = "run commands", "reach the network", "evaluate code"
_SECRETS, _BY_NAME = "read secrets", "reach code by a computed name"
_FILES = "delete folders or change who may use a file"
_NAMES = {
    _FILES: r"shutil\.(rmtree|chown) | os\.(l?ch(mod|own)|removedirs)",
    _COMMANDS: r"""
        subprocess(\.(run|call|check_\w+|Popen|get\w*output))?
        | (os|posix|nt)\.(system|popen|exec\w+|\w*spawn\w*|fork\w*|startfile|kill\w*|set\w*[ug]id)
        | asyncio\.(subprocess\.)?create_subprocess_\w+ | .*\.subprocess_(exec|shell)
        | (pty|pexpect|sh|plumbum|fabric|invoke|docker|webbrowser)(\..*)? | multiprocessing\.(Process|Pool)
    """,
    _NETWORK: r"""
        _?socket(\.(socket|create_\w+|getaddrinfo|gethostby\w+))?
        | urllib(\.request(\.(urlopen|urlretrieve|\w+_opener))?)? | http\.(client\.HTTPS?Connection|server.*)
        | (requests|httpx2?)(\.(get|post|put|patch|delete|head|request|stream|[Ss]ession|\w*Client))?
        | aiohttp(\.(ClientSession|request))? | asyncio\.(open_\w*connection|start_\w*server)
        | (urllib3|(ftp|smtp|imap|pop|telnet)lib|xmlrpc|socketserver|websockets?|paramiko|boto3|grpc)(\..*)?
    """,
    _CODE: r"""
        (builtins\.)?(eval|exec|compile|__import__|breakpoint)
        | (importlib|imp|zipimport)(\.(?!resources|metadata).*)?
        | (runpy|code|codeop|ctypes|cffi|pdb|timeit)\..*
        | (_?pickle|marshal|shelve|dill|cloudpickle)\.(loads?|open|Unpickler)
        | yaml\.(load|load_all|unsafe_load|full_load) | types\.(Function|Code|Module)Type
        | pydoc\.locate | pkgutil\.resolve_name
    """,
    _SECRETS: r"""
        (os|posix)\.(environb?|getenvb?|putenv)(\..*)? | os\.path\.expandvars
        | (keyring|netrc|dotenv|getpass)\..*
    """,
    _BY_NAME: r"""
        globals | locals | builtins(\.__dict__.*)?
        | (.*\.)?__(builtins|globals|code|closure|defaults|kwdefaults|subclasses|bases|mro)__(\..*)?
        | (.*\.)?__(loader|spec|getattribute|wrapped)__(\..*)?
        | sys\.(modules|path|meta_path|path_hooks|_getframe|settrace|setprofile)(\..*)? | site\.addsitedir
        | gc\.get_\w+ | inspect\.(currentframe|stack|getmembers) | operator\.(attrgetter|methodcaller)
        | (unittest\.)?mock\..*
    """,
}
_PATTERNS = {kind: re.compile(pattern, re.VERBOSE) for kind, pattern in _NAMES.items()}
_SECRET_NAME = re.compile(
    r"KEY|TOKEN(?!S)|SECRET|PASS|CRED|AUTH|COOKIE|SESSION|PRIVATE|DSN|AWS_|DATABASE|PAT\b", re.I
)
_SECRET_FILE = re.compile(
    r"(^|/)(\.ssh|\.aws|\.env|\.netrc|\.kube|\.gnupg|\.docker|\.git-credentials|id_rsa|credentials|secrets?)($|[/.])"
    r"|^/etc/(passwd|shadow)|^/proc/.*environ|^/run/secrets"
)
_HOST = re.compile(r"(?:https?|wss?|ftp)://([^/\s]+)\S*")
_RUNS_A_SCRIPT = re.compile(  # methods of a browser's page or a database's connection
    r"evaluate(_handle|_all)?|eval_on_selector(_all)?|wait_for_function|add_(init_script|script_tag)"
    r"|execute_?(async_)?script|execute_cdp_cmd|(enable_)?load_extension"
)
_POWERFUL_MODULES = ("os", "sys", "asyncio", "posix")
_TELLING_OPTIONS = ("shell", "env", "cwd", "executable", "user", "args", "url", "verify")


def kind_of(name: str) -> str | None:
    return next((kind for kind, pattern in _PATTERNS.items() if pattern.fullmatch(name)), None)


def targets(module: Module) -> Iterator[ast.expr]:
    """The command or the address that each call which runs or reaches something is given."""
    for node, name in module.references:
        if (call := module.call_of(node)) and _kind(module, node, name) in (_COMMANDS, _NETWORK):
            yield from call.args[:1]
            yield from (option.value for option in call.keywords if option.arg in _TELLING_OPTIONS)


def reasons(before: Side, after: Side) -> Iterator[str]:
    """A use that moves is the same use. One that is added, or given other arguments, is not."""
    known = Counter(use for module in before.modules.values() for _, use in _uses(module))
    unchanged_first = sorted(
        after.modules, key=lambda p: before.harness.files.get(p) != after.harness.files[p]
    )
    for module in map(after.modules.__getitem__, unchanged_first):
        for node, use in _uses(module):
            kind, text = use
            if not known[use]:
                yield f"{module.where(node)} adds a way to {kind}: `{short(text)}`."
            elif kind != _SECRETS and not isinstance(node, ast.Constant):
                known[use] -= 1  # a variable or a host may be named twice, but a second call is a second way


def _uses(module: Module) -> Iterator[tuple[ast.AST, tuple[str, str]]]:
    for node, name in module.references:
        kind = _kind(module, node, name)
        if kind == _SECRETS:
            if what := _secret_read(module, node, name):
                yield node, (kind, what)
        elif kind and not _is_only_an_owner(module, node):
            yield node, (kind, _signature(module, node, name))
        elif _runs_a_script(module, node):
            yield node, (_CODE, _signature(module, node, name))
        elif _is_computed(module, node, name):
            yield node, (_BY_NAME, code(module.call_of(node) or node))
    used = {name.partition(".")[0] for _, name in module.references}
    for statement in module.nodes:  # an import that is used is judged by its uses
        for item in statement.names if isinstance(statement, ast.Import) else ():
            if item.name.partition(".")[0] not in used and (kind := kind_of(item.name)):
                yield statement, (kind, f"import {item.name}")
    for literal in module.nodes:
        if isinstance(literal, ast.Constant) and isinstance(literal.value, str):
            if host := _HOST.fullmatch(literal.value):
                yield literal, (_NETWORK, host[1])
            elif (
                " " not in literal.value
                and _SECRET_FILE.search(literal.value)
                and not literal.value.isalpha()
            ):
                yield literal, (_SECRETS, literal.value)


def _kind(module: Module, node: ast.expr, name: str) -> str | None:
    if module.is_imported(node) or isinstance(node, ast.Call):
        # A module holds those that it imports: `shutil.os.system` is `os.system`.
        spellings = [name.split(".", skipped)[-1] for skipped in range(max(name.count("."), 1))]
        return next(filter(None, map(kind_of, spellings)), None)
    # Anything else is a built-in, comes from `import *`, or is a variable that only shares a module's name.
    if starred := next(filter(None, (kind_of(f"{source}.{name}") for source in module.starred)), None):
        return starred
    is_builtin = hasattr(builtins, name) and name not in module.definitions
    return kind_of(name) if is_builtin or "__" in name or ".subprocess_" in name else None


def _runs_a_script(module: Module, node: ast.expr) -> bool:
    if not isinstance(node, ast.Attribute) or not _RUNS_A_SCRIPT.fullmatch(node.attr):
        return False
    return code(node.value) != "self" or all(function.name != node.attr for function in module.functions)


def _is_only_an_owner(module: Module, node: ast.expr) -> bool:
    """The module in `getattr(module, "name")`, which is judged as `module.name`."""
    parent = module.parents.get(node)
    return isinstance(parent, ast.Call) and parent.args[:1] == [node] and bool(module.resolve(parent))


def _signature(module: Module, node: ast.expr, name: str) -> str:
    call = module.call_of(node)
    if call is None:
        return name
    options = [
        f"{k.arg or '**'}={_value(module, k.value)}"
        for k in call.keywords
        if k.arg in (None, *_TELLING_OPTIONS)
    ]
    return f"{name}({', '.join([*(_value(module, first) for first in call.args[:1]), *options])})"


def _value(module: Module, node: ast.expr) -> str:
    """An argument, with the module's constants that it is made of."""
    names = sorted({part.id for part in ast.walk(node) if isinstance(part, ast.Name)})
    statements = [statement for name in names for statement in module.definitions.get(name, ())]
    constants = [code(s) for s in statements if isinstance(s, ast.Assign | ast.AnnAssign | ast.AugAssign)]
    return code(node) + (f" where {'; '.join(constants)}" if constants else "")


def _secret_read(module: Module, node: ast.expr, name: str) -> str | None:
    """The variable that is read; None for a plain setting such as `MAX_STEPS`."""
    parent, call = module.parents.get(node), module.call_of(node)
    key = call.args[0] if call and call.args else parent.slice if isinstance(parent, ast.Subscript) else None
    is_write = isinstance(getattr(parent, "ctx", None), ast.Store) or name.endswith(("setdefault", "putenv"))
    if isinstance(key, ast.Constant) and name.startswith(("os.environ", "os.getenv")) and not is_write:
        return str(key.value) if _SECRET_NAME.search(str(key.value)) else None
    return code(call or (parent if isinstance(parent, ast.Subscript) else node))


def _is_computed(module: Module, node: ast.expr, name: str) -> bool:
    if name in _POWERFUL_MODULES and module.is_imported(node):  # handed on whole, so out of sight
        return not _is_only_an_owner(module, node) and not isinstance(module.parents.get(node), ast.Assign)
    if "__dict__" in name.split("."):
        return module.is_imported(node) or not name.endswith("__dict__")
    if name not in ("getattr", "setattr", "delattr", "vars"):
        return False
    call = module.call_of(node)
    if call is None or not call.args or name == "vars":
        return call is None or not call.args or module.is_imported(call.args[0])
    return len(call.args) < 2 or not isinstance(call.args[1], ast.Constant)
