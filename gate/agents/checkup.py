"""What `gate doctor` can learn of an agent without a paid call."""

import re
import shlex
import tempfile
from pathlib import Path

from gate import GateError
from gate.agents.adapter import Env, cli
from gate.agents.choose import installed
from gate.agents.environment import ordinary
from gate.agents.record import Choice
from gate.system import process, sandbox

Remark = tuple[bool | None, str]  # GOOD, PROBLEM or NOTE, and a sentence.
GOOD, PROBLEM, NOTE = True, False, None


def examine(choice: Choice, env: Env) -> list[Remark]:
    try:
        if choice.use == "model":
            from gate.agents.model import credential

            credential(choice, env)
            return [(GOOD, f"{choice.label} would use {choice.credential}. Its endpoint was not called.")]
        findings = _command(choice, env) if choice.use == "command" else _cli(choice, env)
        return [*findings, _confinement()]
    except GateError as error:
        return [(PROBLEM, f"{choice.label}: {error}")]


def _command(choice: Choice, env: Env) -> list[Remark]:
    try:
        program = next((word for word in shlex.split(choice.command) if "=" not in word), "")
    except ValueError:
        program = ""
    findings: list[Remark] = [(NOTE, f"{choice.label} would use {choice.credential}. It was not run.")]
    # Only a plain name can be looked up: a relative path lies in the workspace, and the rest is shell.
    if re.fullmatch(r"\w[\w.+-]*|/[\w./+-]+", program) and _ask(["sh", "-c", f"command -v {program}"], env).code:
        findings.insert(0, (PROBLEM, f"{program} was not found on PATH. Install it, or correct the command."))
    return findings


def _cli(choice: Choice, env: Env) -> list[Remark]:
    adapter, who = cli(choice.use), choice.label
    if not (program := installed(choice.use, env)):
        return [(PROBLEM, f"{choice.use} was not found on PATH. Install it, or choose another --agent.")]
    answer = _ask([program, "--version"], env)
    findings: list[Remark]
    if answer.code or not (version := re.search(r"(?m)^(?:[\w-]+ )?v?(\d+\.\d+\.\d+)", answer.output)):
        findings = [(PROBLEM, f"`{program} --version` gave no version. Install {who} again.")]
    elif version[1] == adapter.tested:
        findings = [(GOOD, f"{who} {version[1]} is at {program}.")]
    else:
        findings = [(NOTE, f"{who} {version[1]} is at {program}. gate is tested with {adapter.tested}.")]
    login = adapter.find_login(env, choice.withhold, choice.model)
    # A status command accepts any key at all, so it is asked only about a stored login.
    stored = adapter.status and login.words and login.words.endswith("login")
    if not login.words or (stored and _ask([program, *adapter.status], env, login.variables).code):
        return [*findings, (PROBLEM, f"{who}: {login.problem or f'it is not logged in. {adapter.log_in}'}")]
    findings.append((GOOD, f"{who} would use {login.words}. Only a run shows if the provider accepts it."))
    if key := re.match(r"[A-Z_]+(?= \(billed)", login.words):
        otherwise = adapter.find_login(env, (*choice.withhold, key[0]), choice.model).words
        if otherwise:
            findings.append((NOTE, f"To use {otherwise} instead, give --withhold {key[0]}."))
    return findings


def _confinement() -> Remark:
    if holes := sandbox.left_open():
        return NOTE, holes
    return GOOD, f"The agent and its code can write only to their workspace, which {sandbox.NAMESPACE} enforce."


def _ask(argv: list[str], env: Env, credentials: Env | None = None) -> process.Finished:
    with tempfile.TemporaryDirectory() as folder:  # Away from any project's settings.
        return process.run(argv, cwd=Path(folder), env={**ordinary(env), **(credentials or {})}, timeout=60)
