"""Gemini CLI. It has no flags for turns, retries or hooks, so each run gets a home of its own."""

import json
import shutil
from collections.abc import Collection
from contextlib import suppress
from itertools import starmap
from pathlib import Path

from gate.agents.adapter import Cli, Env, Invocation, Login, billed, home, pick
from gate.agents.environment import GOOGLE_CLOUD, cloud_files
from gate.agents.record import COMMANDS, REVIEWER, Choice, Job, Launch
from gate.agents.transcript import Transcript
from gate.agents.unavailable import Unavailable, from_error
from gate.evidence.fence import without_inner_mentions
from gate.redact.variables import is_secret
from gate.system.document import Node, parse_settings, read
from gate.system.home import write_private
from gate.system.process import Finished
from gate.workspace.workspace import Workspace

KEY, GOOGLE, VERTEX = "gemini-api-key", "oauth-personal", "vertex-ai"
COMMON = ("GEMINI_MODEL", "GEMINI_CLI_CUSTOM_HEADERS", "GOOGLE_GENAI_API_VERSION", "GOOGLE_CLOUD_PROJECT*")
VARIABLES = {
    KEY: ("GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL"),
    VERTEX: (*GOOGLE_CLOUD, "GOOGLE_API_KEY", "GOOGLE_VERTEX_BASE_URL", "GOOGLE_GENAI_USE_VERTEXAI"),
}
KEPT_KEY = "the key that Gemini CLI holds (billed to the API)"
STORES = ("oauth_creds.json", "gemini-credentials.json")
READING, EDITING = ["read_file", "list_directory", "glob", "grep_search"], ["replace", "write_file"]
NOTES = ("GEMINI.md", "AGENTS.md", "CLAUDE.md")
DENIED = """
[[rule]]
toolName = "*"
decision = "deny"
priority = 100
"""
ALLOWED = """
[[rule]]
toolName = {tools}
decision = "allow"
priority = 200

[[rule]]
toolName = "run_shell_command"
commandPrefix = {commands}
decision = "allow"
priority = 200
"""
NO_LOGIN, TURN_LIMIT = 41, 53
STATUSES = {status % 256: status for status in (401, 402, 403, 429, 500, 502, 503, 504, 529)}  # As exit codes.


def find_login(env: Env, withhold: Collection[str], model: str) -> Login:
    folder = _folder(env)
    settings = parse_settings(read(folder / "settings.json"))
    source = {**_dotenv(folder / ".env"), **env}
    has_key = bool(pick(source, ["GEMINI_API_KEY"], withhold))
    stored = any((folder / name).is_file() for name in STORES)
    method = settings["security"]["auth"]["selectedType"].text
    keeps_key = method == KEY and "GEMINI_API_KEY" not in withhold  # Signing in puts the key in the keychain.
    if not method and source.get("GOOGLE_GENAI_USE_VERTEXAI") == "true":
        method = VERTEX
    elif not method or (method == KEY and "GEMINI_API_KEY" in withhold):
        method = GOOGLE if stored and not has_key else KEY
    variables = pick(source, (*COMMON, *VARIABLES.get(method, ())), withhold)
    words: str | None = "your Google Cloud credentials (billed to Vertex AI)"
    if method == KEY:
        words = billed(variables, "GEMINI_API_KEY") or (KEPT_KEY if keeps_key else None)
        if "GEMINI_API_KEY" not in variables:
            variables |= pick(env, ["DBUS_SESSION_BUS_ADDRESS"], withhold)
    elif method == GOOGLE:  # Only a Code Assist licence still works, and that comes with a project.
        words = "your Google login" if stored and pick(variables, ["GOOGLE_CLOUD_PROJECT*"], ()) else None
    files = (home(env) / ".config/gcloud", *cloud_files(variables, env)) if method == VERTEX else ()
    preferred = "" if "GEMINI_MODEL" in variables else settings["model"]["name"].text
    return Login(words, variables, files, Node({"selectedType": method}), model or preferred)


def _folder(env: Env) -> Path:
    return Path(env.get("GEMINI_CLI_HOME") or home(env), ".gemini")


def _dotenv(path: Path) -> dict[str, str | None]:
    if not path.is_file():
        return {}
    from dotenv import dotenv_values

    return dotenv_values(path, encoding="utf-8-sig")


def invoke(choice: Choice, launch: Launch, login: Login) -> Invocation:
    (own := launch.space.scratch / "gemini/.gemini").mkdir(parents=True)
    if "GEMINI_API_KEY" not in login.variables:
        for name in (*STORES, "google_accounts.json"):
            if (store := _folder(launch.space.loaded.env) / name).is_file():
                shutil.copy2(store, own)
    settings = {
        "security": {
            "auth": login.settings.value,
            # It keeps the key from commands, but would drop a secret that was passed in on purpose too.
            "environmentVariableRedaction": {"enabled": not any(starmap(is_secret, launch.extra_env.items()))},
        },
        "model": {"maxSessionTurns": choice.max_turns},
        "general": {"maxAttempts": 2, "enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        "tools": {"shell": {"inactivityTimeout": int(launch.timeout)}},  # `gate probe` is silent.
        "hooksConfig": {"enabled": False},
        "advanced": {"ignoreLocalEnv": True},
        "privacy": {"usageStatisticsEnabled": False},
    }
    env = {"GEMINI_CLI_HOME": str(own.parent), "GEMINI_TELEMETRY_ENABLED": "false", "NO_BROWSER": "true"}
    if launch.job is Job.REVIEW:
        (instructions := own.parent / "reviewer.md").write_text(REVIEWER)
        env["GEMINI_SYSTEM_MD"] = str(instructions)
    elif notes := [name for name in NOTES if any((each / name).is_file() for each in (launch.root, launch.folder))]:
        settings["context"] = {"fileName": notes[0]}
    (own / "settings.json").write_text(json.dumps(settings))
    tools = json.dumps(READING if launch.read_only else READING + EDITING)
    allowed = "" if launch.job is Job.REVIEW else ALLOWED.format(tools=tools, commands=json.dumps(COMMANDS))
    (policy := own.parent / "policy.toml").write_text(DENIED + allowed)
    argv = [
        *("gemini", "--output-format", "stream-json", "--skip-trust", "--admin-policy", str(policy)),
        *("--extensions", "none", "--allowed-mcp-server-names", "none"),
        *(("--include-directories", str(launch.root)) if launch.root != launch.folder else ()),
        *login.model_option,
    ]
    return Invocation(argv, env, Gemini(choice, launch._replace(prompt=without_inner_mentions(launch.prompt))))


def _keep_refreshed_login(space: Workspace) -> None:
    """This runs unconfined on files that the agent could write, so it follows no link."""
    for name in STORES:
        ours = space.scratch.resolve() / "gemini/.gemini" / name
        owners = _folder(space.loaded.env) / name
        with suppress(OSError, ValueError):
            is_newer = ours.resolve() == ours and ours.is_file() and ours.stat().st_mtime > owners.stat().st_mtime
            if is_newer and (text := ours.read_text()):
                write_private(owners.resolve(), text)


class Gemini(Transcript):
    """Its output gives tokens only at the end. Its session file gives them after each call."""

    def __init__(self, choice: Choice, launch: Launch) -> None:
        super().__init__(choice, launch)
        self.answers: set[str] = set()
        self.total = 0

    def take(self, event: Node) -> None:
        match event["type"].text:
            case "message" if event["role"].text == "assistant":
                self.summary += event["content"].text
                self.turns = self.turns or 1
            case "tool_use":
                self.summary, self.turns = "", self.turns or 1
            case "tool_result" if event["error"]["type"].text in ("policy_violation", "tool_not_registered"):
                self.denied.add(event["tool_id"].text.partition("__")[0] or "a tool")
            case "error" if event["message"].text.startswith("Loop detected"):
                self.limit = "a loop: the model kept making the same call"
            case "result":
                self.total = event["stats"].count("total_tokens")
                self.error = event["error"]["message"].text

    def read_session(self) -> None:
        self.session = self.session or next(self.launch.space.scratch.glob("gemini/.gemini/tmp/*/chats/*.jsonl"), None)
        for answer in self.new_in_session():
            if (used := answer["tokens"]) and answer["id"].text not in self.answers:
                self.answers.add(answer["id"].text)
                cached, written = used.count("cached"), used.count("output", "thoughts")
                self.add_usage(fresh=used.count("input") - cached, cached=cached, written=written)
                self.turns = len(self.answers)

    def close(self, ran: Finished) -> None:
        _keep_refreshed_login(self.launch.space)
        self.tokens = self.total or self.tokens
        self.status = STATUSES.get(ran.code, 0) if self.error else 0
        if ran.code == TURN_LIMIT:
            self.limit = self.turn_limit
        elif ran.code == NO_LOGIN:
            self.unavailable = Unavailable.LOGIN
        else:  # Only the first line counts, as the advice that follows any 429 speaks of quota.
            self.unavailable = from_error(self.error.partition("\n")[0], self.status)


CLI = Cli(
    label="Gemini CLI",
    tested="0.72.0",
    log_in="Set GEMINI_API_KEY. A Google login works only with a Code Assist licence and its GOOGLE_CLOUD_PROJECT.",
    find_login=find_login,
    invoke=invoke,
)
