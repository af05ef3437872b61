"""Which agent a check gets, what it is billed to, and what `gate doctor` says of it."""

import json
import os

import pytest

from gate.agents.adapter import cli
from gate.agents.checkup import examine
from gate.agents.choose import choose, detect
from gate.agents.record import Ending
from gate.agents.run import run
from gate.checks.fields import build
from gate.checks.options import Check
from gate.checks.profiles import CLIS, Profile

VALUE = "f00d" * 6
DIRECT = {"use": "model", "model": "small", "base_url": "http://127.0.0.1:1/v1"}


@pytest.fixture
def put(tmp_path):
    def write(name, content):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        path.chmod(0o700)

    return write


@pytest.fixture
def env(launch, put):
    """Each CLI is a stand-in that notes how it was started."""
    for name in CLIS:
        put(f"bin/{name}", '#!/bin/sh\nenv > env; echo "$@" > argv; cat > stdin; echo 0.0.1\n')
    return launch.space.loaded.env


def chosen(env, profile=None, detected=None, **options):
    check = build(Check, {"probe": ["true"], "name": "c", "cwd": "/", **options})
    return choose(check, Profile(**profile or {}), env, detected)


@pytest.mark.parametrize(
    ("options", "profile", "detected", "use"),
    [
        ({}, {}, None, None),
        ({}, {}, "codex", "codex"),
        ({"agent": "None"}, {}, "codex", None),
        ({"agent": "Gemini"}, {}, "codex", "gemini"),
        ({"agent_cmd": "x"}, {}, "codex", "command"),
        ({}, {"use": "opencode"}, "codex", "opencode"),
        ({}, {"command": "x"}, "codex", "command"),
        ({}, DIRECT, None, "model"),
        ({"agent": "claude"}, DIRECT, None, "claude"),
        ({"agent": "claude"}, {"command": "x"}, None, "claude"),
        ({"agent": "claude"}, {"name": "claude"}, "codex", "claude"),
        ({"agent": "night"}, {"name": "night", "use": "gemini"}, "codex", "gemini"),
    ],
)
def test_the_most_specific_wish_decides(env, options, profile, detected, use):
    choice = chosen(env, profile, detected, **options)
    assert (choice and choice.use) == use


def test_a_model_meant_for_one_cli_is_not_asked_of_another(env):
    assert chosen(env, {"use": "codex", "model": "gpt"}, agent="claude").model == ""


@pytest.mark.parametrize(
    ("variables", "files", "use", "words"),
    [
        ({"ANTHROPIC_API_KEY": VALUE}, {}, "claude", "ANTHROPIC_API_KEY (billed"),
        ({}, {".claude/.credentials.json": {}}, "claude", "subscription"),
        ({}, {".claude.json": {"oauthAccount": {"a": 1}}}, "claude", "subscription"),
        ({}, {".claude/settings.json": {"env": {"CLAUDE_CODE_USE_BEDROCK": "1"}}}, "claude", "Bedrock"),
        ({"CODEX_API_KEY": VALUE}, {}, "codex", "CODEX_API_KEY"),
        ({}, {".codex/auth.json": {"tokens": {"a": VALUE}}}, "codex", "ChatGPT"),
        ({"GOOGLE_CLOUD_PROJECT": "p"}, {".gemini/oauth_creds.json": {}}, "gemini", "Google login"),
        ({"OPENAI_API_KEY": VALUE}, {".gemini/oauth_creds.json": {}}, "opencode", "OPENAI_API_KEY"),
        ({}, {".gemini/settings.json": {"security": {"auth": {"selectedType": "gemini-api-key"}}}}, "gemini", "holds"),
        ({}, {".gemini/.env": f"\ufeffGEMINI_API_KEY={VALUE}\r\n"}, "gemini", "GEMINI_API_KEY"),
        ({"OPENAI_API_KEY": VALUE}, {}, "opencode", "OPENAI_API_KEY"),
        ({}, {".local/share/opencode/auth.json": {"groq": {"key": VALUE}}}, "opencode", "groq"),
    ],
)
def test_auto_takes_the_first_cli_that_is_logged_in(env, put, variables, files, use, words):
    for name, content in files.items():
        put(f"owner/{name}", content)
    assert detect(env | variables, ()) == use
    credential = chosen(env | variables, detected=use).credential
    assert words in credential
    assert VALUE not in credential


def test_auto_finds_nothing_without_both_a_program_and_a_login(env):
    assert detect(env, ()) is None
    assert detect(env | {"ANTHROPIC_API_KEY": VALUE}, ["ANTHROPIC_API_KEY"]) is None
    assert detect(env | {"ANTHROPIC_API_KEY": VALUE, "PATH": "/nowhere"}, ()) is None


def test_a_withheld_key_gives_way_to_the_subscription(env, put, launch):
    put("owner/.claude/.credentials.json", {})
    env["ANTHROPIC_API_KEY"] = VALUE
    assert any("--withhold ANTHROPIC_API_KEY" in words for _, words in examine(chosen(env, agent="claude"), env))
    choice = chosen(env, agent="claude", withhold=["ANTHROPIC_API_KEY"])
    assert "subscription" in choice.credential
    run(choice, launch)
    assert VALUE not in (launch.folder / "env").read_text()


@pytest.mark.parametrize(
    ("use", "key"),
    [
        ("claude", "ANTHROPIC_API_KEY"),
        ("codex", "CODEX_API_KEY"),
        ("gemini", "GEMINI_API_KEY"),
        ("opencode", "GROQ_API_KEY"),
    ],
)
def test_a_cli_gets_only_its_own_key_and_the_prompt_on_its_input(env, launch, use, key):
    names = "ANTHROPIC_API_KEY CODEX_API_KEY OPENAI_API_KEY GEMINI_API_KEY GROQ_API_KEY AWS_SECRET_ACCESS_KEY"
    env |= dict.fromkeys(names.split(), VALUE)
    run(chosen(env, agent=use, model="groq/m"), launch)
    seen = {name: (launch.folder / name).read_text() for name in ("env", "argv", "stdin")}
    assert [line for line in seen["env"].splitlines() if VALUE in line] == [f"{key}={VALUE}"]
    assert seen["stdin"] == launch.prompt
    assert "Fix it" not in seen["argv"]


def test_codex_keeps_the_owners_provider_and_its_token_off_the_command_line(env, put, launch):
    provider = f'base_url = "http://corp.test"\nexperimental_bearer_token = "{VALUE}"'
    put("owner/.codex/config.toml", f'model_provider = "corp"\n[model_providers.corp]\n{provider}')
    run(chosen(env, agent="codex"), launch)
    argv = (launch.folder / "argv").read_text()
    assert "corp.test" in argv
    assert VALUE not in argv


def test_codex_does_not_start_if_its_settings_cannot_be_read(env, put, launch):
    put("owner/.codex/config.toml", "model_provider = corp")
    env["CODEX_API_KEY"] = VALUE
    assert detect(env, ()) is None
    reply = run(chosen(env, agent="codex"), launch)
    assert (reply.ending, list(launch.folder.iterdir())) == (Ending.UNAVAILABLE, [])
    assert "config.toml" in reply.cause


@pytest.mark.parametrize("keys", [[], ["ANTHROPIC_API_KEY", "OPENAI_API_KEY"]])
def test_opencode_is_not_left_to_pick_a_provider(env, launch, keys):
    env |= dict.fromkeys(keys, VALUE)
    reply = run(chosen(env, agent="opencode"), launch)
    assert (reply.ending, list(launch.folder.iterdir())) == (Ending.UNAVAILABLE, [])
    assert "--model" in reply.cause


def test_opencode_uses_the_model_in_the_owners_settings(env, put, launch):
    settings = '{"model": "local/m", // mine\n"provider": {"local": {"api": "http://localhost/v1"},},}'
    put("owner/.config/opencode/opencode.jsonc", settings)
    run(chosen(env, agent="opencode"), launch)
    assert "--model=local/m" in (launch.folder / "argv").read_text()
    assert "http://localhost/v1" in (launch.folder / "env").read_text()


def test_a_named_cli_that_is_missing_is_unavailable(launch):
    env = launch.space.loaded.env
    env["PATH"] = "/nowhere"
    choice = chosen(env, agent="claude")
    assert run(choice, launch).ending == Ending.UNAVAILABLE
    assert examine(choice, env)[0][0] is False


def test_doctor_notes_an_untested_version_and_a_missing_login(env):
    version, login, _ = examine(chosen(env, agent="gemini"), env)
    assert (version[0], login[0]) == (None, False)
    assert "0.0.1" in version[1]


@pytest.mark.parametrize(("line", "bad"), [("no-such-agent -p", True), ("A=1 sh x", False), ("./mine", False)])
def test_doctor_looks_for_a_commands_program(env, line, bad):
    assert any(good is False for good, _ in examine(chosen(env, agent_cmd=line), env)) == bad


def test_claude_keeps_the_proxy_and_certificates_of_its_settings(env, put):
    network = {"HTTPS_PROXY": "http://proxy.invalid:3128", "NODE_EXTRA_CA_CERTS": "/etc/company.pem"}
    put("owner/.claude/settings.json", {"env": {**network, "LD_PRELOAD": "x.so"}})
    assert cli("claude").find_login(env, (), "").variables == network


@pytest.mark.parametrize(("refresh", "kept"), [("echo new > $login", "new\n"), ("ln -sf {private} $login", "old")])
def test_a_login_that_gemini_refreshed_is_kept_but_no_link_is_followed(env, put, launch, tmp_path, refresh, kept):
    put("owner/.gemini/oauth_creds.json", "old")
    os.utime(login := tmp_path / "owner/.gemini/oauth_creds.json", (1, 1))
    put("owner/diary", "private")
    refresh = refresh.format(private=tmp_path / "owner/diary")
    put("bin/gemini", f"#!/bin/sh\nlogin=$GEMINI_CLI_HOME/.gemini/oauth_creds.json; {refresh}\n")
    run(chosen(env, agent="gemini"), launch)
    assert login.read_text() == kept
