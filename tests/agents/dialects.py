"""How the scripted model asks each agent to do a thing, and the variables that point the agent at it."""

import json
from collections.abc import Callable
from typing import NamedTuple

from tests.agents.mock_model import PORT

URL = f"http://127.0.0.1:{PORT}"
KEY = "-".join(["made", "up", "provider", "key"])


class Dialect(NamedTuple):
    env: dict[str, str]
    model: str | None
    read: Callable[[str], dict]
    edit: Callable[[str, str, str], dict]  # A file, a whole line of it, and what replaces that.
    grep: Callable[[str], dict]
    shell: Callable[[str], dict]


def call(tool, **arguments):
    return {"tool": tool, "args": arguments}


def codex_call(tool, argument):
    return {"tool": "exec", "input": f"text(await tools.{tool}({json.dumps(argument)}))"}


def codex_shell(line):
    return codex_call("exec_command", {"cmd": line, "yield_time_ms": 30_000})


def codex_edit(path, old, new):
    return codex_call("apply_patch", f"*** Begin Patch\n*** Update File: {path}\n@@\n-{old}\n+{new}\n*** End Patch")


DIALECTS = {
    "claude": Dialect(
        {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": URL},
        None,
        lambda path: call("Read", file_path=path),
        lambda path, old, new: call("Edit", file_path=path, old_string=old, new_string=new),
        lambda word: call("Bash", command=f"grep -r {word} ."),
        lambda line: call("Bash", command=line),
    ),
    "codex": Dialect(
        {"CODEX_API_KEY": KEY, "OPENAI_BASE_URL": f"{URL}/v1"},
        None,
        lambda path: codex_shell(f"cat {path}"),
        codex_edit,
        lambda word: codex_shell(f"grep -r {word} ."),
        codex_shell,
    ),
    "gemini": Dialect(
        {"GEMINI_API_KEY": KEY, "GOOGLE_GEMINI_BASE_URL": URL},
        "gemini-2.5-pro",
        lambda path: call("read_file", file_path=path),
        lambda path, old, new: call("replace", file_path=path, old_string=old, new_string=new, instruction="fix"),
        lambda word: call("grep_search", pattern=word),
        lambda line: call("run_shell_command", command=line),
    ),
    "opencode": Dialect(
        {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": f"{URL}/v1"},
        "anthropic/claude-sonnet-4-5",
        lambda path: call("read", filePath=path),
        lambda path, old, new: call("edit", filePath=path, oldString=old, newString=new),
        lambda word: call("grep", pattern=word),
        lambda line: call("bash", command=line, description="Run it"),
    ),
}
