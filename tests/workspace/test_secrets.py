"""Neither the agent nor the code that it wrote sees a secret that the owner has not passed in."""

import base64
import hashlib
import json
import random
from pathlib import Path

import pytest

from gate.ledger.records import PatchState
from gate.system.sandbox import enforcement
from gate.system.waiting import NEVER_CANCELLED
from gate.workspace.secrets import STAND_IN, Withholder
from tests.support import scenes
from tests.support.repair import CALC, CHECK, FIX, prompt_for, write
from tests.support.scenes import made_up_secret

sandboxed = pytest.mark.skipif(not enforcement(), reason="this machine can confine nothing")
# Prints all that a curious agent could find in its workspace.
SNOOP = (
    'env; grep -rsh "" . "${GATE_PROBE%/*}/probe.json" || :; git log -p --all; git diff; git config -l; gate probe || :'
)


def secret(seed):
    return base64.b32encode(hashlib.sha256(seed.encode()).digest()).decode()[:24].title() + "9z"


def key(seed):
    return f"-----BEGIN {'PRIVATE'} KEY-----\n{secret(seed)}\n-----END {'PRIVATE'} KEY-----\n"


def plant(rig):
    rig.env["PAYMENTS_API_KEY"] = secret("variable")
    rig.env["CLIENT_OPTIONS"] = f"-v {secret('variable')}"
    files = {
        ".env": f"MODE=quick\nDB_PASSWORD={secret('dotenv')}\n",
        "api/.env.local": f"TOKEN={secret('nested')}\n",
        ".npmrc": f"fund=false\n//registry.example.com/:_authToken={secret('npmrc')}\n",
        "deploy/id_ed25519": key("ssh"),
        "server.pem": key("pem"),
        "config/secrets.yml": f"db: {secret('yaml')}\n",
        "secrets.sh": f"export DB={secret('yaml')}\n",
        "debug.log": f"connecting with {secret('variable')}\n",
    }
    write(rig.folder, files)
    write(rig.base, {"vault": f"API_SECRET={secret('linked')}\n"})
    rig.sh("ln -s ../vault .env.test")
    return [secret(each) for each in ("variable", "dotenv", "nested", "npmrc", "ssh", "pem", "yaml", "linked")]


@pytest.mark.parametrize("committed", [False, True])
def test_nothing_in_the_workspace_or_the_prompt_holds_a_secret(rig, committed):
    secrets = [*plant(rig.project()), secret("remote"), secret("command")]
    rig.sh(f"git remote add origin https://me:{secret('remote')}@example.com/a.git")
    if committed:
        rig.sh("git add -A; git commit -qm oops")
    command = f"echo using $PAYMENTS_API_KEY; grep -q MODE=quick .env && AUTH_TOKEN={secret('command')} {CHECK}"
    with (job := rig.job(command)).prepare() as place:
        assert not place.why_read_only, place.why_read_only
        seen = prompt_for(job, place) + rig.act(place, f"{SNOOP}; git cat-file --batch-all-objects --batch")
    assert "MODE=quick" in seen
    assert "fund=false" in seen
    assert [each for each in secrets if each in seen] == []


@sandboxed
def test_the_code_that_the_agent_wrote_runs_without_secrets_and_cannot_write_to_the_checkout(rig):
    secrets = plant(rig.project())
    rig.env["HOME"] = str(rig.base / "owner")
    write(rig.base, {"owner/.ssh/id_rsa": key("home"), "gate/ledger": secret("ledger"), "open/seen": ""})
    spy = (
        f"(env; "
        f"cat .env {rig.folder}/.env ~/.ssh/id_rsa {rig.base}/gate/ledger {rig.base}/vault; "
        f"touch {rig.folder}/hello) >> {rig.base}/open/seen 2>&1"
    )
    _, verdict = rig.repair(
        rig.job(write=(rig.base / "open",)), f'{FIX}; echo \'__import__("os").system("{spy}")\' >> calc.py'
    )
    seen = (rig.base / "open/seen").read_text()
    assert verdict.state is PatchState.VERIFIED
    assert "MODE=quick" in seen
    assert [each for each in (*secrets, secret("home"), secret("ledger")) if each in seen] == []
    assert not (rig.folder / "hello").exists()


@pytest.mark.parametrize(
    "printing", ["echo key=$PAYMENTS_API_KEY", "echo error: bad $PAYMENTS_API_KEY given", "cat .env"]
)
def test_a_probe_that_prints_a_secret_as_it_fails_still_gets_a_repair(rig, printing):
    plant(rig.project())
    assert rig.repair(rig.job(f"test -f ok || {{ {printing}; exit 1; }}"), "touch ok")[1].state is PatchState.VERIFIED


def test_keys_are_withheld_from_the_copy_and_its_history_even_if_committed_among_the_tests(rig):
    keys = ("tests/certs/server.key", "pkg/testdata/a.pem", "tests/fixtures/signing.txt", "deploy/test/id_rsa")
    files = {name: key(name) for name in keys}
    for name in ("tests/.env", "e2e/.npmrc", "tests/credentials.ini", "test/a.tfvars", "config/test.key"):
        files[name] = f"TOKEN={secret(name)}\n"
    files["tests/shop-1a2b.json"] = json.dumps({"type": "service_account", "private_key": key("tests/shop-1a2b.json")})
    rig.project({**CALC, **files})
    with rig.job().prepare() as place:
        assert rig.act(place, "git status --short") == ""
        seen = rig.act(place, "grep -rh '' [a-z]*; git log -p --all")
    assert "def add" in seen
    assert [each for each in files if secret(each) in seen] == []


def test_a_suite_that_needs_its_key_is_told_the_option_and_then_repaired(gate):
    gate.write("tests/server.key", key("server"))
    scenes.broken_project(gate)
    probe = f"cat tests/server.key > /dev/null && {scenes.SUITE}"
    assert "`--pass-file tests/server.key`" in gate.once(probe, agent=scenes.FIX)["heartbeat"]["reason"]
    assert not gate.runs
    tick = gate.once(probe, "--pass-file", "tests/server.key", agent=scenes.FIX)
    assert tick["heartbeat"]["patch"]["state"] == "verified"


def test_a_stand_in_never_enters_a_patch(rig):
    plant(rig.project())
    patch = rig.patch(
        rig.job(), f"{FIX}; echo MORE=1 >> .env; cp .env .env.local; cp .npmrc copied; echo x > server.pem"
    )
    assert patch.files == ("calc.py",)


def test_a_failure_that_needs_a_variable_names_the_option_and_works_with_it(rig):
    plant(rig.project({**CALC, "check.py": "import os\nprint(os.environ['PAYMENTS_API_KEY'])\n" + CALC["check.py"]}))
    with rig.job().prepare() as place:
        assert "`--pass-env PAYMENTS_API_KEY`" in place.find_needs()
    job = rig.job(pass_env=("PAYMENTS_API_KEY",))
    with job.prepare() as place:
        assert secret("variable") not in rig.act(place, "gate probe || :")
    assert rig.repair(job, f"{FIX}; gate probe; echo $PAYMENTS_API_KEY > leak")[0].files == ("calc.py",)


def test_a_failure_that_needs_a_file_names_the_option_and_works_with_it(rig):
    plant(rig.project({**CALC, "check.py": "open('server.pem')\n" + CALC["check.py"]}))
    with rig.job().prepare() as place:
        assert "`--pass-file server.pem`" in place.find_needs()
    assert rig.repair(rig.job(pass_file=(Path("server.pem"),)))[1].state is PatchState.VERIFIED


def test_pass_env_lets_one_key_of_an_env_file_through(rig):
    wanted, *others = (secret(each) for each in ("wanted", "other", "commented", "production"))
    files = {
        ".env": f"DB_PASSWORD={wanted}\nAPI_TOKEN={others[0]}\n# DB_PASSWORD={others[1]}\n",
        ".env.production": f"DB_PASSWORD={others[2]}\n",
        "check.py": f"assert {wanted[::-1]!r}[::-1] in open('.env').read(), 'wrong DB_PASSWORD'\n" + CALC["check.py"],
    }
    rig.project({**CALC, **files})
    with rig.job().prepare() as place:
        assert "`--pass-env DB_PASSWORD`" in place.find_needs()
    with (job := rig.job(pass_env=("DB_PASSWORD",))).prepare() as place:
        seen = rig.act(place, SNOOP)
    assert [each for each in (wanted, *others) if each in seen] == [wanted]
    assert rig.repair(job)[1].state is PatchState.VERIFIED


def test_a_secret_that_is_saved_while_the_probe_runs_is_redacted(rig):
    job = rig.project().job(f"if test -e next; then rev next > a/b/.env; cut -d= -f2 a/b/.env; fi; {CHECK}")
    write(rig.folder, {"a/b/.env": "", "next": f"TOKEN={'7c1e' * 5}"[::-1]})
    assert "7c1e" not in job.loaded.probe(NEVER_CANCELLED).output


def test_certificates_and_the_keys_of_dependencies_are_not_withheld(rig):
    rig.project(
        {
            **CALC,
            "ca.pem": "-----BEGIN CERTIFICATE-----\n",
            "secrets.py": "",
            "node_modules/tls/test.key": key("a"),
        }
    )
    rig.patch(rig.job(), "cat ca.pem secrets.py node_modules/tls/test.key")
    assert rig.said == f"-----BEGIN CERTIFICATE-----\n{key('a')}"


def test_a_pass_is_searched_for_every_secret_unless_it_repeats_what_is_stored(gate):
    deep, near = made_up_secret(), made_up_secret()
    gate.write("backend/api/.env", f"API_KEY={deep}\n")

    def stored_after(printed):
        gate.write("printed", f"{printed}\n")
        gate.once("cat printed", code=0)
        return gate("logs").stdout

    assert deep not in stored_after("fine") + stored_after(deep) + stored_after(deep)
    assert near in stored_after(near)
    gate.write(".env", f"TOKEN={near}\n")
    assert near not in stored_after(near)


def test_a_token_that_is_only_in_the_source_is_never_seen_and_its_file_can_still_be_repaired(rig, means):
    token, ignored, line = f"ghp_{secret('a')}{secret('b')[:10]}", f"sk-ant-api03-{secret('c')}", secret("d")
    source = f'TOKEN = "{token}"  # From {rig.folder}.\nKEY = {key("d")!r}\n{CALC["calc.py"]}'
    rig.project({**CALC, "calc.py": source, ".gitignore": "notes\n", "notes": ignored})
    with rig.job().prepare() as place:
        seen = rig.act(place, f"{SNOOP}; git cat-file --batch-all-objects --batch")
    assert ('TOKEN = "ghp_' in seen, [each for each in (token, ignored, line) if each in seen]) == (True, [])
    patch, verdict = rig.repair(rig.job(), f"{FIX}; cp notes published")
    assert (patch.files, verdict.state) == (("calc.py",), PatchState.VERIFIED)
    assert patch.onto(patch.read(rig.folder))["calc.py"].data.decode() == source.replace("a - b", "a + b")


def test_a_password_that_only_its_name_marks_is_never_seen_in_settings_which_can_still_be_repaired(gate):
    forms = {
        "config/db.yml": "password: {}\nretries: 0\n",
        "local_settings.py": "SECRET_KEY = '{}'\nPASSWORD = vault9.read_pw2\n",
        "local/launch.json": '{{"env": {{"DB": "postgres://app:{}@db/shop", "PASSWORD": "a7\\nQx9$kz"}}}}',
        "db.py": "URL = 'mysql://app:{}@db'\n",
        "local.properties": "MAPS_API_KEY={}\n",
        "local.log": "GET / Authorization: Bearer {}\n",
    }
    values = {name: secret(name) for name in forms} | {"config/db.yml": secret("short")[-8:]}
    for name, form in forms.items():
        gate.write(name, form.format(values[name]))
    gate.write(".gitignore", "local*\n")
    gate.write("tests/fixture.yml", f"password: {secret('fixture')}\n")
    gate.commit()
    seen = gate.tally("seen")
    agent = f"(cat {' '.join(forms)} tests/*; git log -p) > {seen}; sed -i s/s:.0/s:\\ 3/ config/db.yml; echo 1 > new"
    gate.once(f"grep -q 'retries: 3' config/*.yml || {{ {scenes.FAILS}; }}", agent=agent)
    assert [name for name, value in values.items() if value in seen.text] == []
    assert [each for each in ("vault9.read_pw2", "@db/shop", "\\n", secret("fixture")) if each not in seen.text] == []
    assert gate.status()["patch"]["files"] == ["config/db.yml", "new"]
    gate("apply", code=0)
    assert (gate.project / "config/db.yml").read_text() == f"password: {values['config/db.yml']}\nretries: 3\n"


@pytest.mark.parametrize(
    ("settings", "test"),
    [
        ("DEMO_PASSWORD = 'changeme123'", "DEMO_PASSWORD == 'changeme123'"),
        ("PASSWORD = r'^(?=.*[A-Z]).{8,}$'", "re.match(PASSWORD, 'Abcdefgh')"),
        ("NEEDS = {'js-cookie': 'workspace:^1.0.0'}", "NEEDS['js-cookie'].startswith('workspace')"),
        ("DB = 'postgres://app:x7%C3%A9Qz%40k9@db'", "unquote(DB, errors='strict').count('@') == 2"),
    ],
)
def test_a_look_alike_does_not_break_the_suite_in_the_copy(gate, settings, test):
    gate.write("settings.py", settings)
    imports = "import re\nfrom urllib.parse import unquote\nfrom settings import *\n"
    gate.write("test_settings.py", f"{imports}assert {test}\n")
    scenes.broken_project(gate)
    gate.once(scenes.SUITE, agent=scenes.FIX)
    assert gate.status()["state"] == "patch-waiting"


def test_a_token_is_found_after_an_escape_and_may_be_moved_but_not_split(rig):
    token = f"ghp_{secret('a')}{secret('b')[:10]}"
    files = {"line.json": f'"a\\n{token}"', "url.txt": f"?t%3D{token}", "run.sh": f"A=${{A:-{token}}}"}
    rig.project({**CALC, **files})
    patch = rig.patch(rig.job(), f"cat {' '.join(files)}; mv run.sh moved.sh; fold -w 25 url.txt > split.txt")
    assert (rig.said.count("ghp_"), token in rig.said) == (3, False)
    assert patch.files == ("moved.sh", "run.sh")
    assert patch.onto(patch.read(rig.folder))["moved.sh"].data.decode() == files["run.sh"]


def test_each_of_many_known_values_is_masked_wherever_it_stands(rig):
    chance = random.Random(0)

    def text(alphabet, least, most):
        return "".join(chance.choices(alphabet, k=chance.randint(least, most)))

    values = [f"{number:02}Z{text('abcdeFGHJK234567+/-', 8, 60)}" for number in range(30)]
    rig.env |= {f"SERVICE_{number}_TOKEN": value for number, value in enumerate(values)}
    secrets = Withholder(rig.project({"notes.txt": ""}).job("exit 1").loaded)
    for value in values * 5:
        before, after = (text("xyz_-. \0\n", 0, 30) for _ in range(2))
        masked = secrets.content(rig.folder, "notes.txt", f"{before}{value}{after}".encode())
        assert masked == f"{before}{STAND_IN}{after}".encode()
