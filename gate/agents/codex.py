"""Codex, whose own sandbox also keeps its login from its commands.

Its sandbox runs inside gate's namespaces. It cannot start inside sandbox-exec, so on macOS it is given gate's rules.
Where Landlock stands in for namespaces it cannot start at all, and gate's sandbox is the only one.
"""

import json
import os
import re
from collections.abc import Collection
from pathlib import Path

from gate import GateError
from gate.agents.adapter import Cli, Env, Invocation, Login, billed, home, pick
from gate.agents.environment import ordinary
from gate.agents.record import REVIEWER, Choice, Job, Launch
from gate.agents.transcript import Transcript
from gate.checks.options import shell
from gate.system import process, sandbox
from gate.system.document import Node, parse, read
from gate.workspace.boundary import AGENT
from gate.workspace.workspace import Workspace

OWN = ("CODEX_HOME", "CODEX_API_KEY", "CODEX_ACCESS_TOKEN", "CODEX_CA_CERTIFICATE")
# --ignore-user-config keeps out the owner's MCP servers and hooks. These settings say where prompts go.
CARRIED = ("model_provider", "openai_base_url", "chatgpt_base_url", "cli_auth_credentials_store")
LOCKED_DOWN = {
    "approval_policy": "never",
    "web_search": "disabled",
    "agents.enabled": False,
    "allow_login_shell": False,
    "analytics.enabled": False,
    "check_for_update_on_startup": False,
    "default_permissions": "gate",
    "shell_environment_policy.ignore_default_excludes": True,  # They would drop what --pass-env lets in.
    "project_doc_fallback_filenames": ["CLAUDE.md"],  # Where there is no AGENTS.md.
    **{f"features.{name}": False for name in ("hooks", "plugins", "apps", "unbounded_connection_retries")},
}
# For a review: no tools, and none of the instructions that come with them.
BARE = {
    **{f"features.{name}": False for name in ("shell_tool", "view_image", "image_generation", "goals", "sleep_tool")},
    **{f"include_{name}_instructions": False for name in ("permissions", "apps", "collaboration_mode")},
    "include_environment_context": False,
    "skills.include_instructions": False,
    "project_doc_max_bytes": 0,
    "tools.experimental_request_user_input.enabled": False,
}
TOOLLESS: dict[str, object] = {
    **dict.fromkeys(("tool_mode", "apply_patch_tool_type", "multi_agent_version")),
    "experimental_supported_tools": [],
    "supports_search_tool": False,
}
ACCESS = {sandbox.HIDDEN: "deny", sandbox.READ: "read", sandbox.WRITE: "write"}


def find_login(env: Env, withhold: Collection[str], model: str) -> Login:
    import tomllib

    folder = _folder(env)
    try:
        config = Node(tomllib.loads(read(path := folder / "config.toml")))
    except tomllib.TOMLDecodeError as error:
        return Login(None, {}, problem=f"{path} is not valid: {error}. Correct it, as it may name your provider.")
    config = Node(config.table | config["profiles"][config["profile"].text].table)
    settings = {key: config[key].value for key in CARRIED if config[key]}
    variables = pick(env, OWN, withhold)
    name = config["model_provider"].text or "openai"
    words = billed(variables, "CODEX_API_KEY", "CODEX_ACCESS_TOKEN")
    if words and (url := env.get("OPENAI_BASE_URL")):
        settings.setdefault("openai_base_url", url)
    if provider := config["model_providers"][name]:
        names = [provider["env_key"].text, *(each.text for each in provider["env_http_headers"])]
        settings["model_providers"], secrets = _off_the_command_line(name, provider)
        variables |= pick(env, names, withhold) | secrets
    if name != "openai":
        words = billed(variables, provider["env_key"].text) or f"the provider {name} in your Codex settings"
    elif not words and (stored := parse(read(folder / "auth.json"))):
        words = "your ChatGPT login" if stored["tokens"] else "the key that Codex holds (billed to the API)"
    elif not words and config["cli_auth_credentials_store"].text in ("keyring", "auto"):
        words = "the Codex login in your keyring"
        variables |= pick(env, ["DBUS_SESSION_BUS_ADDRESS"], withhold)
    return Login(words, variables, (folder,), Node(settings), model or config["model"].text)


def _folder(env: Env) -> Path:
    return Path(env.get("CODEX_HOME") or home(env) / ".codex")


def _off_the_command_line(name: str, provider: Node) -> tuple[dict[str, object], dict[str, str]]:
    """Any user can read a command line, so a provider's literal token and headers move into variables."""
    table = dict(provider.table)
    headers = Node(table.pop("http_headers", None))
    moved = {header: f"GATE_CODEX_HEADER_{at}" for at, header in enumerate(headers.table)}
    secrets = {variable: headers[header].text for header, variable in moved.items()}
    if moved:
        table["env_http_headers"] = provider["env_http_headers"].table | moved
    if token := table.pop("experimental_bearer_token", None):
        table["env_key"] = "GATE_CODEX_TOKEN"
        secrets["GATE_CODEX_TOKEN"] = str(token)
    return {name: table}, secrets


def invoke(choice: Choice, launch: Launch, login: Login) -> Invocation:
    is_nested = sandbox.enforcement() in (sandbox.NAMESPACE, sandbox.LANDLOCK)
    base = ":read-only" if launch.read_only else ":workspace"
    paths = _paths(launch, is_nested=is_nested)
    # With the network off, a test could not even bind a loopback port.
    profile = {"extends": base, "filesystem": paths, "network": {"enabled": True}}
    settings = LOCKED_DOWN | login.settings.table | {"permissions.gate": profile}
    if sandbox.enforcement() == sandbox.LANDLOCK:
        settings["default_permissions"] = ":danger-full-access"
    settings["shell_environment_policy.exclude"] = [each for each in login.variables if each not in launch.extra_env]
    if launch.job is Job.REVIEW:
        (instructions := launch.space.scratch / "reviewer.md").write_text(REVIEWER)
        settings |= BARE | {"model_instructions_file": str(instructions)}
        settings["model_catalog_json"] = _bare_catalog(launch.space)
    argv = [
        *("codex", "exec", "--json", "--ignore-user-config", "--ignore-rules", "--skip-git-repo-check"),
        *(word for key, value in settings.items() for word in ("-c", f"{key}={_toml(value)}")),
        *login.model_option,
        "-",
    ]
    env = {"TMPDIR": str(launch.space.scratch)} if launch.read_only else {}
    return Invocation(argv, env, Codex(choice, launch), confines_itself=not is_nested)


def _bare_catalog(space: Workspace) -> str:
    """Most of a model's tools come with its entry in Codex's catalogue, and no setting takes them away."""
    line, catalog = "codex debug models --bundled", space.scratch / "models.json"
    env = ordinary(space.loaded.env) | {"CODEX_HOME": str(space.scratch)}
    process.run(shell(f"{line} > {catalog.name}"), cwd=space.scratch, env=env, timeout=60, cancel=space.cancel)
    if not (models := [each.table | TOOLLESS for each in parse(read(catalog))["models"]]):
        raise GateError(f"`{line}` listed no models. gate is tested with Codex {CLI.tested}.")
    catalog.write_text(json.dumps({"models": models}))
    return str(catalog)


def _paths(launch: Launch, *, is_nested: bool) -> dict[str, str]:
    """What Codex lets its commands touch. Inside gate's sandbox, all that is left is to keep its login from them."""
    folder = _folder(launch.space.loaded.env).resolve()
    kinds = [sandbox.WRITE] if is_nested else ACCESS
    wanted = (rule for rule in launch.sandbox_rules if rule.access in kinds)
    # Codex brings its own /dev, and can make a rule only for a plain file or a folder.
    paths = {path: ACCESS[access] for access, path, _ in wanted if path.is_dir() or path.is_file()}
    paths.pop(Path("/dev"), None)
    for path in sorted(paths):  # It fails on a rule that only repeats the one above it.
        if paths[path] == next((paths[each] for each in path.parents if each in paths), "read"):
            del paths[path]
    if folder.is_dir():  # Codex runs helpers from there, so only what is private in it can be hidden.
        private = (folder / name for name in ("auth.json", "config.toml", "history.jsonl", "sessions"))
        paths |= {folder: "read", **dict.fromkeys(filter(os.path.exists, private), "deny")}
    paths[launch.root] = "read" if launch.read_only else "write"
    for top in {launch.root, launch.folder}:
        # In a copy, `.git` is a link, which Codex will not guard.
        if (launch.space.boundary.real(top) / ".git").is_symlink() and not launch.read_only:
            paths[top / ".git"] = "write"
    return {str(path): access for path, access in paths.items()}


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_toml(key)}={_toml(each)}" for key, each in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False, default=str)


class Codex(Transcript):
    """Its output has no event for a model call, and no usage after a failure. Its session file has both."""

    thread = ""
    items = calls = total = 0  # Items in its output, and the calls and tokens in its session file.

    def take(self, event: Node) -> None:
        item = event["item"]
        match event["type"].text:
            case "thread.started":
                self.thread = re.sub(r"[^\w-]", "", event["thread_id"].text)
            case "item.started" | "item.completed" if item["type"].text != "error":
                self.items += event["type"].text == "item.started"
                self.turns = self.calls or self.items or 1
                if item["type"].text == "agent_message":
                    self.summary = item["text"].text
            case "turn.completed":
                self.tokens = event["usage"].count("input_tokens", "output_tokens")
            case "turn.failed":
                self.error = event["error"]["message"].text or "its turn failed"

    def read_session(self) -> None:
        if self.thread and not self.session:
            folders = (_folder(self.launch.space.loaded.env), self.launch.space.boundary.private_home(AGENT) / ".codex")
            pattern = f"sessions/*/*/*/rollout-*{self.thread}.jsonl"
            self.session = next((file for folder in folders for file in folder.glob(pattern)), None)
        for event in self.new_in_session():
            info = event["payload"]["info"]
            if (total := info["total_token_usage"].count("input_tokens", "output_tokens")) > self.total:
                self.total = total
                last = info["last_token_usage"]
                cached, written = last.count("cached_input_tokens"), last.count("output_tokens")
                self.add_usage(fresh=last.count("input_tokens") - cached, cached=cached, written=written)
                self.calls += 1
                self.turns, self.tokens = self.calls, total


CLI = Cli(
    label="Codex",
    tested="0.177.4",
    log_in="Run `codex login`, or set CODEX_API_KEY (Codex ignores OPENAI_API_KEY).",
    find_login=find_login,
    invoke=invoke,
    status=("login", "status"),
)
