"""opencode, version 1. Left alone it would fall back to its own hosted model, so it is given one provider."""

import json
import re
from collections.abc import Collection
from pathlib import Path

from gate.agents.adapter import Cli, Env, Invocation, Login, billed, home, pick
from gate.agents.environment import AWS, GOOGLE_CLOUD, cloud_files
from gate.agents.record import COMMANDS, REVIEWER, Choice, Job, Launch
from gate.agents.sources import guidance
from gate.agents.transcript import Transcript
from gate.agents.unavailable import Unavailable
from gate.system.document import Node, parse, parse_settings, read

# Most providers take NAME_API_KEY. These do not.
KEYS = {
    "google": ("GOOGLE_GENERATIVE_AI_API_KEY", "GEMINI_API_KEY"),
    "amazon-bedrock": ("AWS_BEARER_TOKEN_BEDROCK", "AWS_ACCESS_KEY_ID", "AWS_PROFILE", *AWS),
    "google-vertex": ("GOOGLE_CLOUD_PROJECT", "VERTEX_LOCATION", *GOOGLE_CLOUD),
    "azure": ("AZURE_API_KEY", "AZURE_RESOURCE_NAME"),
    "github-copilot": ("GITHUB_TOKEN",),
    "huggingface": ("HF_TOKEN",),
}
KNOWN_BY_KEY = ("anthropic", "openai", "google", "openrouter")
FOLDERS = {"CONFIG": ".config", "DATA": ".local/share", "STATE": ".local/state", "CACHE": ".cache"}
QUIET = ("PROJECT_CONFIG", "AUTOUPDATE", "LSP_DOWNLOAD", "CLAUDE_CODE")


def find_login(env: Env, withhold: Collection[str], model: str) -> Login:
    folder, data = _folder(env, "CONFIG"), _folder(env, "DATA")
    texts = [read(folder / name) for name in ("config.json", "opencode.json", "opencode.jsonc")]
    texts += [read(Path(env.get("OPENCODE_CONFIG", ""))), env.get("OPENCODE_CONFIG_CONTENT", "")]
    configs = [parse_settings(text) for text in reversed(texts)]
    stored = parse(read(data / "auth.json"))
    model = model or next((each["model"].text for each in configs if each["model"]), "") or _last_used(env)
    ready = list(stored.table) or [name for name in KNOWN_BY_KEY if pick(env, _keys(name), withhold)]
    if "/" in model:
        name = model.partition("/")[0]
    elif len(ready) == 1:
        (name,) = ready
        model = f"{name}/{model}" if model else ""
    else:
        return Login(None, {}, problem=f"gate cannot tell which provider you use. {CLI.log_in}")
    provider = next((each["provider"][name] for each in configs if each["provider"][name]), Node({}))
    keys = [*re.findall(r"\{env:(\w+)\}", json.dumps(provider.value)), *_keys(name)]
    variables = pick(env, [*keys, f"{_stem(name)}_BASE_URL"], withhold)
    words = f"your opencode login for {name}" if stored[name] else billed(variables, *keys)
    words = words or (f"the provider {name} in your opencode settings" if provider or name == "opencode" else None)
    return Login(words, variables, (data, *cloud_files(variables, env)), Node({name: provider.value}), model)


def _folder(env: Env, kind: str) -> Path:
    return Path(env.get(f"XDG_{kind}_HOME") or home(env) / FOLDERS[kind], "opencode")


def _stem(provider: str) -> str:
    return re.sub(r"\W", "_", provider.upper())


def _keys(provider: str) -> tuple[str, ...]:
    return KEYS.get(provider, (f"{_stem(provider)}_API_KEY",))


def _last_used(env: Env) -> str:
    state = _folder(env, "STATE") / "model.json"
    recent = (f"{each['providerID'].text}/{each['modelID'].text}" for each in parse(read(state))["recent"])
    return next(recent, "")


def invoke(choice: Choice, launch: Launch, login: Login) -> Invocation:
    # The last rule that matches wins, so each "*" comes before its exceptions.
    permission = {
        "*": "deny",
        "glob": "allow",
        "grep": "allow",
        "read": {"*": "allow", "*.env": "deny", "*.env.*": "deny"},
        "edit": "deny" if launch.read_only else {"*": "allow", ".git/*": "deny"},
        "bash": {"*": "deny", **{each + rest: "allow" for each in COMMANDS for rest in ("", " *")}},
    }
    notes = launch.space.scratch / "guidance.md"  # opencode drops AGENTS.md along with the project's settings.
    notes.write_text(guidance(launch.space))
    agent = {"mode": "primary", "steps": choice.max_turns}
    config = {
        "provider": {name: each for name, each in login.settings.table.items() if each},
        "enabled_providers": list(login.settings.table),
        "permission": {"*": "deny"} if launch.job is Job.REVIEW else permission,
        "instructions": [str(notes)],
        "share": "disabled",
        "snapshot": False,
        "lsp": False,
        "formatter": False,
        "agent": {"gate": {**agent, "prompt": REVIEWER} if launch.job is Job.REVIEW else agent},
    }
    env = {
        "OPENCODE_CONFIG_CONTENT": json.dumps(config),
        "XDG_CONFIG_HOME": str(launch.space.scratch / "opencode"),  # Away from the owner's MCP servers.
        "OPENCODE_EXPERIMENTAL_BASH_DEFAULT_TIMEOUT_MS": str(int(launch.timeout * 1000)),
        **{f"OPENCODE_DISABLE_{name}": "1" for name in QUIET},
    }
    argv = ["opencode", "run", "--format", "json", "--pure", "--dir", str(launch.folder)]
    argv += ["--agent", "gate", "--title", "gate", *login.model_option]
    return Invocation(argv, env, Opencode(choice, launch))


class Opencode(Transcript):
    def take(self, event: Node) -> None:
        part, error = event["part"], event["error"]
        match event["type"].text:
            case "step_start":
                self.turns += 1
            case "text":
                self.summary = part["text"].text
            case "tool_use" if re.match(r"The user (rejected|has specified)", part["state"]["error"].text):
                self.denied.add(part["tool"].text or "a tool")
            case "step_finish":
                used, cache = part["tokens"], part["tokens"]["cache"]
                fresh = used.count("input") + cache.count("write")
                self.add_usage(fresh=fresh, cached=cache.count("read"), written=used.count("output", "reasoning"))
                if cost := part["cost"].amount:  # It says 0 for a model whose price it does not know.
                    self.cost = (self.cost or 0) + cost
            case "error":
                self.error = error["data"]["message"].text or error["name"].text or "an error"
                self.status = error["data"].count("statusCode")
                if error["name"].text == "ProviderAuthError":
                    self.unavailable = Unavailable.LOGIN


CLI = Cli(
    label="opencode",
    tested="1.19.5",
    log_in="Run `opencode auth login`, and name a model with --model PROVIDER/MODEL.",
    find_login=find_login,
    invoke=invoke,
)
