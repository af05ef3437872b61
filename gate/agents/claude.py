"""Claude Code."""

import json
from collections.abc import Collection
from pathlib import Path

from gate.agents.adapter import Cli, Env, Invocation, Login, billed, home, pick
from gate.agents.environment import AWS, GOOGLE_CLOUD, cloud_files
from gate.agents.record import COMMANDS, REVIEWER, Choice, Job, Launch
from gate.agents.sources import guidance
from gate.agents.transcript import Transcript
from gate.agents.unavailable import Unavailable
from gate.system.document import Node, parse, parse_settings, read

OWN = (
    *("ANTHROPIC_*", "CLAUDE_CONFIG_DIR", "CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CODE_USE_*"),
    *("CLAUDE_CODE_SKIP_*_AUTH", "CLAUDE_CODE_CLIENT_*"),
)
NETWORK = ("*_PROXY", "*_proxy", "NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "CLAUDE_CODE_CERT_STORE")
CERTIFICATES = ("NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "CLAUDE_CODE_CLIENT_CERT", "CLAUDE_CODE_CLIENT_KEY")
CLOUDS = {
    "CLAUDE_CODE_USE_BEDROCK": ("your AWS credentials (billed to Bedrock)", AWS),
    "CLAUDE_CODE_USE_VERTEX": (
        "your Google Cloud credentials (billed to Vertex AI)",
        (*GOOGLE_CLOUD, "CLOUD_ML_REGION", "VERTEX_REGION_*"),
    ),
    "CLAUDE_CODE_USE_FOUNDRY": ("your Azure credentials (billed to Foundry)", ("AZURE_*",)),
}
QUIET = {
    "CLAUDE_CODE_MAX_RETRIES": "2",  # The default takes three minutes to report a 401.
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",  # A slow test would buy another call after the result.
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "DISABLE_AUTOUPDATER": "1",
}


def find_login(env: Env, withhold: Collection[str], model: str) -> Login:
    moved = env.get("CLAUDE_CONFIG_DIR")
    folder, account = Path(moved or home(env) / ".claude"), Path(moved or home(env), ".claude.json")
    # --restricted ignores the owner's settings, and those may be what names their provider.
    settings = parse_settings(read(folder / "settings.json"))
    source = {**env, **settings["env"].table}
    variables = pick(source, OWN, withhold) | pick(settings["env"].table, NETWORK, withhold)
    switched_on = [name for name in CLOUDS if variables.get(name, "0").lower() not in ("0", "false")]
    words = billed(variables, "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY")
    files = [folder, account, *(Path(variables[name]) for name in CERTIFICATES if name in variables)]
    if switched_on:
        words, patterns = CLOUDS[switched_on[0]]
        variables |= pick(source, patterns, withhold)
        files += [home(env) / ".azure"] if "AZURE_*" in patterns else cloud_files(variables, env)
    elif not words and settings["apiKeyHelper"]:
        words = "the key from your apiKeyHelper (billed to the API)"
    elif not words and "CLAUDE_CODE_OAUTH_TOKEN" in variables:
        words = "CLAUDE_CODE_OAUTH_TOKEN (your Claude subscription)"
    elif not words:
        words = _stored_login(folder, account)
    preferred = "" if "ANTHROPIC_MODEL" in variables else settings["model"].text
    return Login(words, variables, tuple(files), settings, model or preferred)


def _stored_login(folder: Path, account: Path) -> str | None:
    if not (folder / ".credentials.json").is_file():
        state = parse(read(account))  # On macOS the login itself is in the keychain.
        if state["primaryApiKey"]:
            return "your Anthropic Console login (billed to the API)"
        if not state["oauthAccount"]:
            return None
    return "your Claude subscription login"


def invoke(choice: Choice, launch: Launch, login: Login) -> Invocation:
    helpers = pick(login.settings.table, ("apiKeyHelper", "awsAuthRefresh", "awsCredentialExport"), ())
    (settings := launch.space.scratch / "claude.json").write_text(json.dumps(helpers))
    argv = [
        *("claude", "-p", "--output-format", "stream-json", "--verbose", "--no-session-persistence"),
        *("--restricted", "--strict-mcp-config", "--disable-slash-commands", "--settings", str(settings)),
        *("--permission-mode", "dontAsk"),
        *(("--tools", "", "--system-prompt", REVIEWER) if launch.job is Job.REVIEW else _for_work(launch)),
        *("--max-turns", str(choice.max_turns), "--max-budget-usd", f"{max(launch.max_cost, 0.0001):.4f}"),
        *login.model_option,
    ]
    patience = str(int(launch.timeout * 1000))  # By default a probe would get two minutes.
    timeouts = {"BASH_DEFAULT_TIMEOUT_MS": patience, "BASH_MAX_TIMEOUT_MS": patience}
    return Invocation(argv, QUIET | timeouts, Claude(choice, launch))


def _for_work(launch: Launch) -> list[str]:
    text = guidance(launch.space)  # --restricted drops CLAUDE.md.
    notes = launch.space.scratch / "guidance.md"
    notes.write_text(text)
    return [
        *(("--append-system-prompt-file", str(notes)) if text else ()),
        *("--add-dir", str(launch.root)),
        *("--tools", "Read,Glob,Grep,Bash" + ("" if launch.read_only else ",Edit,Write")),
        *("--allowedTools", *(f"Bash({each}{rest})" for each in COMMANDS for rest in ("", " *"))),
        *(() if launch.read_only else ("Edit(./**)", f"Edit(/{launch.root.resolve()}/**)")),
        *("--disallowedTools", "Read(**/.env)", "Read(**/.env.*)"),
    ]


class Claude(Transcript):
    last_answer: str | None = None

    def overrun(self) -> str:
        return ""  # Claude Code enforces its own limits, and names its cost only if it is left to finish.

    def take(self, event: Node) -> None:
        kind, message = event["type"].text, event["message"]
        if kind == "result":
            self.take_result(event)
        elif kind == "assistant" and not event["is_api_error_message"]:
            if message["id"].text == self.last_answer:
                return  # An answer comes as one event for each of its blocks.
            self.last_answer = message["id"].text
            self.turns += 1
            self.tokens = (self.tokens or 0) + _tokens(message["usage"])

    def take_result(self, result: Node) -> None:
        """`subtype` says "success" after an API error too, and `usage` can miss the last call."""
        kinds = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
        by_model = sum(each.count(*kinds) for each in result["modelUsage"])
        self.tokens = by_model or _tokens(result["usage"]) or self.tokens
        self.cost = result["total_cost_usd"].amount
        self.denied = {each["tool_name"].text or each.text or "a tool" for each in result["permission_denials"]}
        subtype, reason = result["subtype"].text, result["terminal_reason"].text
        self.limit = {"error_max_turns": self.turn_limit, "error_max_budget_usd": self.spend_limit}.get(subtype, "")
        self.error, self.summary, self.unavailable = "", result["result"].text, None
        if result["is_error"].value is True:
            details = " ".join(each.text for each in result["errors"]).strip()
            self.error, self.summary = self.summary or details or result["error"].text or "an error", ""
            self.status = result.count("api_error_status")
            if reason == "api_error" and result["api_error"].text in ("connection_failed", "request_timeout"):
                self.unavailable = Unavailable.DOWN


def _tokens(usage: Node) -> int:
    return usage.count("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


CLI = Cli(
    label="Claude Code",
    tested="2.1.358",
    log_in="Run `claude auth login`, or set ANTHROPIC_API_KEY.",
    find_login=find_login,
    invoke=invoke,
    reports_cost=True,
    status=("auth", "status"),
)
