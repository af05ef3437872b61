import base64
import io
import os
import random

import pytest
from dotenv import dotenv_values

from gate.redact.variables import is_secret
from gate.workspace.envfiles import with_stand_ins
from gate.workspace.secret_paths import is_env_file
from gate.workspace.secret_values import secrets_in
from tests.redact import cases

SECRET = """
GITHUB_TOKEN={l:12}
DB_PASSWORD=hunter
PGPASSWORD=1234
MYSQL_PWD=letmein
SMTP_PASS=phrase
PASSWORD_ADMIN=letmein
STRIPE_KEY={l:10}
SECRET_KEY_BASE={x:64}
npm_config__authToken=uuid
clientSecret=word
BASIC_AUTH=bob:letmein
GH_PAT={a:20}
AWS_SECRET_ACCESS_KEY=/{b:39}
DATABASE_URL=postgres://app:letmein@db/shop
HTTPS_PROXY=http://bob:{a:8}@proxy:3128
SENTRY_DSN=https://{x:32}@o1.ingest.sentry.io/2
NOTIFY=https://hooks.slack.com/services/T{U:8}/B{U:8}/{a:24}
MONITOR=https://hc-ping.com/{x:8}-{x:4}-{x:4}-{x:4}-{x:12}
ALERT_WEBHOOK_URL=https://chat.internal/in/ops
RPC=https://node.internal/v2/{a:32}
STORE=Server=db;Uid=app;Pwd=letmein;
JAVA_OPTS=-Xmx1g -Ddb.password=letmein
OTEL_EXPORTER_OTLP_HEADERS=x-honeycomb-team={a:22}
ANTHROPIC_CUSTOM_HEADERS=Authorization: Bearer {l:20}
BUILD_ID=gh·p_{a:36}
ACME={a:32}
ACME={x:32}
ACME=jwt
"""
ORDINARY = """
PATH=/usr/local/bin:/nix/store/{l:32}-git/bin:/usr/bin
PATH=node_modules/.bin:/usr/bin
PWD=/home/ann/secrets
OLDPWD=/Volumes/Work/app
PWD=/w
TMPDIR=/var/folders/k2/{l:30}/T/
SSH_AUTH_SOCK=/private/tmp/com.apple.launchd.{a:10}/Listeners
LS_COLORS=rs=0:di=01;34:*.key=00;32:
TERM_SESSION_ID=uuid
TOKENIZERS_PARALLELISM=false
DB_PASSWORD_FILE=/run/secrets/db
API_KEY_FILE=key.txt
GOOGLE_APPLICATION_CREDENTIALS=config/service.json
PASSWORD_STORE_DIR=/data/store
GIT_ASKPASS=/usr/lib/git/askpass
GIT_AUTHOR_EMAIL=ann@mail.com
GITHUB_SHA={x:40}
GITHUB_REF_NAME=feature/rotate-token-2
TOKEN_TTL_SECONDS=86400
MAX_TOKENS=4096
AUTH_ENABLED=true
AUTH_PROVIDER=github
TOKEN_URL=https://id.internal/oauth/token
DATABASE_URL=postgres://app@localhost:5432/shop_test
STRIPE_PUBLISHABLE_KEY=pk_test_{a:32}
KEYMAP=us
NODE_OPTIONS=--max-old-space-size=4096 --enable-source-maps
DBUS_SESSION_BUS_ADDRESS=unix:path=/run/user/1000/bus,guid={x:32}
SSH_CONNECTION=10.0.0.1 51234 10.0.0.2 22
npm_config_user_agent=npm/10.8.2 node/v20.17.0 linux x64
DB_PASSWORD=
"""


@pytest.fixture
def repository(tmp_path):
    """The search for secret files goes up to a repository's root, and must not leave the test's own folder."""
    (tmp_path / ".git").write_text("gitdir: elsewhere")
    return tmp_path


def variable(line):
    name, _, shape = line.partition("=")
    return name, cases.fill(random.Random(line), shape)


def test_a_variable_is_secret_by_its_name_or_its_value():
    assert [line for line in SECRET.strip().split("\n") if not is_secret(*variable(line))] == []


def test_an_ordinary_variable_is_not_secret():
    assert [line for line in ORDINARY.strip().split("\n") if is_secret(*variable(line))] == []


def test_env_files_are_known_by_name():
    assert all(map(is_env_file, [".env", ".env.local", "prod.env", ".envrc", ".ENV", "app.env.bak", ".dev.vars"]))
    assert not any(map(is_env_file, ["env", "env.py", ".env.ts", "jest.env.js", ".environment", "venv"]))


def test_secrets_are_read_up_to_the_repository_root_and_in_packages_below(tmp_path):
    folder = tmp_path / "repo" / "web"
    files = {
        ".env": "OUTSIDE_TOKEN=outside",
        "repo/.git": "gitdir: elsewhere",
        "repo/.env": "API_TOKEN=from-root\nPORT=80",
        "repo/web/.env.local": "API_TOKEN=from-web\n# OLD_PASSWORD=from-comment",
        "repo/web/server/.env": "export DB_PASSWORD='from below' # note",
        "repo/web/packages/ui/.env": "UI_SECRET=from-package",
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)

    assert set(secrets_in(folder)) == {"from-root", "from-web", "from-comment", "from below", "from-package"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_an_env_file_is_read_however_it_was_saved(repository, encoding):
    (repository / ".env").write_bytes("API_TOKEN=letmein\r\n\r\n# café\r\n".encode(encoding))

    assert secrets_in(repository) == ["letmein"]


def test_a_virtualenv_a_pipe_or_a_dead_link_named_like_an_env_file_is_passed_over(repository):
    (repository / ".env").mkdir()
    os.mkfifo(repository / ".env.local")
    (repository / "prod.env").symlink_to("gone")

    assert secrets_in(repository) == []


def test_stand_ins_keep_the_settings_and_the_shape_of_each_secret():
    case = cases.build(
        random.Random(0),
        """# Local settings
PORT=8080
ADMIN_EMAIL=ann@mail.com
export DATABASE_URL="postgres://app:«simple»@localhost:5432/shop?sslmode=disable"
ALIAS_PASSWORD=${DB_PASSWORD}
STRIPE_KEY=«sk·_test_{a:24}»
FERNET_KEY='«b32»'
HMAC_SECRET=«{x:64}»""",
    )

    output = with_stand_ins(case.text)
    settings = dotenv_values(stream=io.StringIO(output), interpolate=False)

    assert output.startswith("# Local settings\nPORT=8080\nADMIN_EMAIL=ann@mail.com\nexport ")
    assert settings["DATABASE_URL"] == f"postgres://app:{'x' * 14}@localhost:5432/shop?sslmode=disable"
    assert settings["ALIAS_PASSWORD"] == "${DB_PASSWORD}"
    assert settings["STRIPE_KEY"] == "sk_test_" + "x" * 24
    assert base64.b64decode(settings["FERNET_KEY"]) == bytes(32)
    assert bytes.fromhex(settings["HMAC_SECRET"]) == bytes(32)


@pytest.mark.parametrize(
    "template",
    [
        "# OLD_PASSWORD=«word»",
        "PORT=80 # the password is «human»",
        "# issued on Monday: «gh·p_{a:36}»",
        "DB_PASSWORD=«word»\nSTART=./run «=»",
        'DB_PASSWORD="«simple»\nPORT=80',
        "DB_PASSWORD: «word»",
        "DB_PASSWORD=${FROM_CI:-«word»}",
        "DB_PASSWORD=«word» # was «human»",
        "export MODE=dev API_TOKEN=«{l:20}»",
        'if [ -z "$CI" ]; then export API_TOKEN=«{l:20}»; fi',
        'SIGNER="-----BEGIN PRIV·ATE KEY-----\n«der|lines»\n-----END PRIV·ATE KEY-----"',
        "SIGNER=-----BEGIN PRIV·ATE KEY-----\n«der|lines»\n-----END PRIV·ATE KEY-----",
        """CREDENTIALS='{"user": "app", "password": "«human»", "backup": "«word»"}'""",
        "PORT=80\n\nSIGNING_SECRET=`«word»\n«{l:20}»\nit's «word»` # note\nMODE=dev",
        """ACCOUNT=`{\n  "user": "app",\n  "password": "«human»"\n}`""",
        "ALERT_WEBHOOK=https://chat.internal/in/«word»",
        "CACHE_URL=redis://:«pw|url»@cache/0",
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_no_secret_is_left_anywhere_in_an_env_file(template, newline):
    case = cases.build(random.Random(template), template)

    output = with_stand_ins(case.text.replace("\n", newline))

    assert case.leaks(output) == [], output
    assert output.endswith(newline)


def test_a_file_with_no_secret_is_written_again_as_it_was():
    dice = random.Random(0)
    for _ in range(500):
        text = "".join(dice.choices(["A=", "export B = ", "`", "\\`", "'", '"', "\n", "\n", " #", "on", " "], k=20))
        assert with_stand_ins(text) == text
