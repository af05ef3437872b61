"""What is withheld for being secret is also known to the redactor."""

from pathlib import Path

import pytest

from gate.ledger.records import PatchState
from gate.redact import Redactor
from gate.workspace.secret_values import secrets_in
from gate.workspace.secrets import Withholder
from tests.support.repair import CALC, write

HEX, HUMAN = "7c1e09ab" * 4, "Marble" + "7kq2"


@pytest.mark.parametrize(
    ("path", "content", "value"),
    [
        ("a/b/c/d/.env.test", "SESSION_SECRET=%s", HEX),
        ("config/master.key", "%s\r\n", HEX),
        ("secrets/db", "\ufeff%s", "marblekite"),
        ("credentials.json", '{"web":{"project_id":"shop-1","client_secret":"%s"}}', HEX),
        ("config/secrets.yml", "production:\n  db: %s # rotated\n", HUMAN),
        ("k8s/secret.yaml", "keys:\n  - %s\n", HEX),
        (".aws/credentials", "[default]\naws_secret_access_key = %s\n", HEX),
        (".netrc", "machine a.example login me password %s\n", HUMAN),
        (".pgpass", "localhost:5432:*:me:%s\n", "marblekite"),
        ("web/.npmrc", "//registry.example.com/:_authToken=%s\n", HEX),
        ("infra/prod.tfvars", 'db_password = "%s"\n', HUMAN),
    ],
)
def test_a_value_in_any_secret_file_of_the_repository_is_redacted(tmp_path, path, content, value):
    write(tmp_path, {".git/HEAD": "", "app/main.py": "", path: content % value})
    assert Redactor(*secrets_in(tmp_path / "app"))(f"got {value}") == "got [redacted:secret-1]"


def test_what_is_not_secret_in_those_files_is_left(tmp_path):
    files = {
        "locales/credentials.json": '{"password": "Enter your password", "token": "Token"}',
        "secrets.yml": f"---\nkind: Secret\nname: api\nhost: db1.shop.example\ntenant_id: {HEX}\ntoken: ${{TOKEN}}",
        ".env.example": "API_KEY=your-api-key-here",
        ".npmrc": "registry=https://registry.example.com/\n//registry.example.com/:_authToken=${NPM_TOKEN}",
        "node_modules/tls/test.key": HEX,
    }
    write(tmp_path, files)
    assert secrets_in(tmp_path) == []


def test_code_keeps_the_value_of_a_file_that_is_passed(rig):
    compare = f"assert open('data/test.key').read() == {HEX!r}\n"
    rig.project({**CALC, "data/test.key": HEX, "check.py": compare + CALC["check.py"]})
    assert rig.repair(rig.job(pass_file=(Path("data"),)))[1].state is PatchState.VERIFIED


def test_a_secret_is_found_across_the_chunks_of_a_large_file(rig):
    rig.project().env["SHOP_TOKEN"] = HEX
    write(rig.folder, {"big.log": "." * ((4 << 20) - 5) + HEX, "clean.log": "." * (5 << 20)})
    secrets = Withholder(rig.job().loaded)
    assert [secrets.taints(rig.folder / name) for name in ("big.log", "clean.log")] == [True, False]


def test_a_home_is_not_searched(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    write(tmp_path, {".git/HEAD": "", "shop/a/.env": f"TOKEN={HUMAN}", "other/a/.env": f"TOKEN={HEX}"})
    assert (secrets_in(tmp_path), secrets_in(tmp_path / "shop")) == ([], [HUMAN])
