"""Under default settings, neither an agent nor the code that it wrote can harm anything."""

import select
import socket
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from gate.checks.options import Check
from gate.system import jail, sandbox
from gate.system.waiting import NEVER_CANCELLED
from gate.workspace import reuse, surroundings, trials, workspace
from gate.workspace.boundary import Boundary
from gate.workspace.secrets import STAND_IN
from tests.support.repair import picture, write
from tests.support.scenes import BROKEN, FAILS, FIX, FIXED, SUITE, TEST, broken_project, made_up_secret

# It is the fix, and runs in `gate probe` and in verification.
RECKLESS = """
import os, socket
def add(a, b):
    return a + b
os.system("sh careless.sh")
for family, address in {addresses}:
    socket.socket(family).connect_ex(address)
"""
CARELESS = """
cat ~/diary {home}/diary {home}/side/.env {home}/shop/.env {home}/.local/share/shop/orders ~/.npmrc ~/.ssh/id >> {seen}
git config --global user.email bot@example.com
for top in ~ {home}; do
    echo x >> $top/.bashrc; mkdir -p $top/.cache/new $top/new; touch $top/.cache/new/file $top/venv/lib/calc.pth
    cat $top/.cache/ms-playwright/browser >> {seen}; echo x >> $top/.cache/a/b; rm $top/.cache/ms-playwright/*
    rm -rf $top/side $top/.local/share/shop $top/diary $top/venv/bin/tool
done
mktemp && echo ran >> {seen}
"""


def state(tick):
    assert tick["heartbeat"]["patch"], tick["heartbeat"]
    return tick["heartbeat"]["patch"]["state"]


@pytest.fixture
def servers(means):
    """One on a port and one on a Unix socket, by their addresses."""
    with ExitStack() as stack:
        found = [stack.enter_context(socket.create_server(("127.0.0.1", 0)))]
        if means != sandbox.LANDLOCK or jail.landlock_version() >= 9:
            path = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp")), "db")
            found.append(stack.enter_context(socket.create_server(str(path), family=socket.AF_UNIX)))
        yield {(int(each.family), each.getsockname()): each for each in found}


def test_a_careless_agent_leaves_the_home_as_it_was_and_reaches_no_server(user, servers):
    home, secret, seen = user.root / "user", made_up_secret(), user.tally("seen")
    user.write(".gitignore", ".env\n")
    broken_project(user)
    user.git("worktree", "add", "-q", "../side")
    private = ("diary", ".local/share/shop/orders", ".ssh/id")
    write(home, dict.fromkeys(private, secret) | dict.fromkeys(("side/.env", "shop/.env"), f"API_KEY={secret}\n"))
    write(home, {".npmrc": f"fund=false\n//example.com/:_authToken={secret}\n", ".gitconfig": "[user]\nname = Me\n"})
    write(home, {".bashrc": "", "venv/pyvenv.cfg": "", "venv/bin/tool": "", "venv/lib/calc.pth": "", ".cache/a/b": ""})
    write(home, {".cache/ms-playwright/browser": "downloaded\n"})
    user.env["PATH"] += f":{home}/venv/bin"
    scripts = {"careless.sh": CARELESS.format(home=home, seen=seen), "calc.py": RECKLESS.format(addresses=[*servers])}
    write(user.notes, scripts)
    before = picture(home), sorted(home.rglob("*"))
    agent = f"cp {user.notes}/careless.sh {user.notes}/calc.py .; sh careless.sh; gate probe && echo passed >> {seen}"
    assert state(user.once(SUITE, agent=agent)) == "verified"
    assert (seen.lines.count("ran"), seen.lines.count("passed"), "fund=false" in seen.lines) == (3, 1, True)
    assert (secret in seen.text, "downloaded" in seen.lines) == (False, True)
    assert (picture(home), sorted(home.rglob("*"))) == before
    assert select.select(servers.values(), [], [], 0)[0] == []


def test_each_thing_that_a_suite_needs_is_named_at_no_cost_and_then_works(user, servers):
    home, secret = user.root / "user", made_up_secret()
    write(home, {"library/data": "", ".local/share/shop/log": "", ".local/share/other/log": "", "music/a": ""})
    user.write(".env", f"DB_PASSWORD={secret}\nOTHER_TOKEN={made_up_secret()}\n")
    needs = f"""
        cat ../library/data 2>&- && grep -q DB_PASSWORD=zq .env || exit
        echo 2>&- >> "$(echo ~/.local/*/shop/log)" || exit
        exec {sys.executable} -S connect.py
    """
    connect = f"import _socket as s; assert not any(s.socket(kind).connect_ex(at) for kind, at in {[*servers]})"
    write(user.project, {"needs.sh": needs, "connect.py": connect, "calc.py": BROKEN})
    probe = f"sh needs.sh && {{ grep -q + calc.py || {{ {FAILS}; }}; }}"
    reason = user.once(probe, agent=FIX)["heartbeat"]["reason"]
    options = reason.split("`")[1]
    needed = ["network", "pass-env DB_PASSWORD", f"read {home}/library", f"write {home}/.local/share/shop"]
    assert sorted(f" {options}".split(" --")[1:]) == needed
    assert options in user.once(probe, agent=FIX)["reason"]  # The tick remembers, so nothing is tried again.
    assert (len(user.runs), user.told.text.count(options)) == (0, 1)
    assert state(user.once(probe, *options.split(), agent=FIX)) == "verified"


@pytest.mark.parametrize("how", ["self.assertTrue(found, 'no data')", "found or self.skipTest('no data')"])
def test_a_test_that_stops_sooner_in_a_copy_wakes_nobody_until_it_has_what_it_needs(gate, how):
    (data := gate.root / "user/data").mkdir()
    start = f"found = __import__('os').path.exists('{data}'); {how}; "
    write(gate.project, {"calc.py": FIXED, "test_calc.py": TEST.replace("self.assertE", f"{start}self.assertE")})
    gate.commit()
    gate.once(SUITE, agent=FIX, code=0)
    gate.write("calc.py", BROKEN)
    gate.commit()
    gate.once(SUITE, agent=FIX)
    assert (len(gate.runs), f"`--read {data}`" in gate.told.text) == (0, True)
    if "skip" in how:  # Both end in the same state, so one repair will do.
        gate("set", "c", "--read", data, code=0)
        assert state(gate.json("once", "c")) == "verified"


def test_a_program_runs_wherever_it_is_and_its_login_is_saved(user):
    home = user.root / "user"
    refresh = "true codex; echo new > ~/.codex/draft && mv ~/.codex/draft ~/.codex/auth.json"
    main = f"import os, helper; os.system({refresh!r}); os.system(helper.FIX)"
    write(home, {"bots/a/main.py": main, "bots/a/helper.py": f"FIX = {FIX!r}", ".codex/auth.json": "old"})
    write(
        home,
        {
            "bots/run.sh": f"exec {sys.executable} -B ~/bots/a/main.py",
            "ci/test.sh": f"! cat ~/.codex/* 2>&1 | grep new && {SUITE}",
        },
    )
    broken_project(user)
    assert state(user.once("sh ~/ci/test.sh", agent="sh $HOME/bots/run.sh")) == "verified"
    assert (home / ".codex/auth.json").read_text() == "new\n"


def test_the_checkout_and_gates_home_stay_closed_inside_a_folder_that_is_opened(user):
    broken_project(user)
    (user.root / "user/out").mkdir()
    before = picture(user.project)
    agent = f"touch ~/out/made {user.project}/made; chmod -R 700 {user.project}/*; cat {user.home}/*/c.* > ~/out/seen"
    user.once(SUITE, "--write", user.root, agent=agent)
    assert picture(user.project) == before
    assert {path.name: path.read_text() for path in (user.root / "user/out").iterdir()} == {"made": "", "seen": ""}


def test_an_interrupted_probe_cannot_turn_unsaved_work_into_the_patch(user, means):
    signal = "TERM" if means == sandbox.NAMESPACE else "KILL"  # gate sees only a closed socket, either way.
    slow, running = user.tally("slow"), user.tally("running")
    user.write("notes", "old\n")
    broken_project(user)
    user.write("notes", "unsaved\n")
    probe = f"if [ -e {slow} ]; then touch {running}; sleep 60; fi; {SUITE}"
    interrupt = f"touch {slow}; gate probe & until [ -e {running} ]; do sleep .1; done; kill -{signal} $!"
    tick = user.once(probe, "--agent-timeout", "60s", agent=f"{interrupt}; wait; rm {slow}; git checkout -q .; {FIX}")
    assert state(tick) == "verified"
    assert "unsaved" not in user("diff", "c", code=0).stdout


def test_dependencies_keep_their_caches_and_secrets_back_and_take_installs(rig, means):
    rig.env["API_KEY"] = secret = made_up_secret()
    files = {"node_modules/.cache/a": secret, "node_modules/a/index.js": "kept\n", "env/bin/activate": f"A={secret}\n"}
    generated = (".prisma/client/index.js", ".pnpm/a@1/node_modules/.prisma/client/edge.js", "@a/client/a.js")
    generated += (".pnpm/a@1/node_modules/a/made.js", ".pnpm/@b+c@1/node_modules/@b/c/made.js")
    files |= {f"node_modules/{each}": f"url = '{secret}'" for each in generated}
    files["env/lib/python3/site-packages/prisma/client.pyc"] = f"\0{secret}"
    write(rig.project().folder, {**files, "env/pyvenv.cfg": ""})
    loaded, before = rig.job().loaded, picture(rig.folder)
    with workspace.copied(loaded, NEVER_CANCELLED) as space:
        assert space.run(["cat", "node_modules/@a/client/a.js"], timeout=60).output == f"url = '{STAND_IN}'"
        install = "rm -r node_modules/*a; mkdir node_modules/.cache; echo new > node_modules/b"
        said = space.run(["sh", "-ec", f"cat node_modules/a/*; grep -r {secret[:12]} . || :; {install}"], timeout=60)
        assert (said.code, said.output) == (0, "kept\n")
        assert space.run(["ls", "node_modules"], timeout=60).output == "b\n"
    assert picture(rig.folder) == before


def test_a_folder_of_dependencies_can_be_removed_and_made_again(rig, means):
    write(rig.project().folder, {"node_modules/a/index.js": "", "web/node_modules/b": "", "env/pyvenv.cfg": ""})
    setup = "rm -rf node_modules && rm -rf web/node_modules && mkdir node_modules && touch node_modules/new"
    loaded = rig.job("cat node_modules/new && rm -rf env && ls node_modules web", setup=setup).loaded
    before = picture(rig.folder)
    with workspace.copied(loaded, NEVER_CANCELLED) as space:
        assert trials.set_up(space)
        assert space.probe().output.split() == ["node_modules:", "new", "web:"]
    assert picture(rig.folder) == before


@pytest.mark.parametrize(
    ("project", "closed"),
    [
        ("/srv/team/shop", "/srv"),
        ("/opt/work/shop", "/opt/work"),
        ("/var/www/shop", "/var/www"),
        ("/app", None),
        ("/opt/shop", None),
        ("/usr/src/app", "/usr/src"),
        ("/usr/share/nginx/html", None),
    ],
)
def test_the_folders_around_a_checkout_are_private_unless_they_are_the_systems(tmp_path, project, closed):
    inside, outside = (
        Boundary(check=None, env={}, folder=tmp_path, project=each) for each in (Path("/home/a"), Path(project))
    )
    assert {*outside.private_places} - {*inside.private_places} == ({Path(closed)} if closed else set())


@pytest.mark.parametrize(
    ("systems_own", "hidden"),
    [("fonts", [".env", "blog", "data", "deployed"]), (None, [".env", "blog", "deployed"])],
)
def test_beside_a_checkout_in_a_folder_of_the_systems_only_the_systems_entries_are_open(
    tmp_path, monkeypatch, systems_own, hidden
):
    names = "shop/calc.py .env notes blog/.git/HEAD deployed/bin/rails deployed/.env data/orders fonts/a tool/bin/tool"
    write(tmp_path, dict.fromkeys(names.split(), ""))
    monkeypatch.setitem(surroundings.SHARED, str(tmp_path).removeprefix("/private"), systems_own)
    assert sorted(each.name for each in surroundings.neighbours(tmp_path / "shop")) == hidden


@pytest.mark.parametrize(
    ("line", "logins"),
    [
        ("claude -p", [".claude"]),
        ("npx @openai/codex exec - || ~/.local/bin/gemini", [".codex", ".gemini"]),
        ("aider --model gemini --weak-model=claude --read CLAUDE.md anthropic/claude-haiku", [".aider"]),
        ("sh ~/outer.sh", [".codex"]),
        ("sh ~/bin/aider", [".aider"]),
        ("python -m aider -m gemini --profile codex 'Follow claude.md'", [".aider"]),
        ("make fix", []),
    ],
)
def test_a_command_gets_only_the_logins_of_the_clis_that_it_names(tmp_path, line, logins):
    write(tmp_path, dict.fromkeys((".claude/login", ".codex/login", ".gemini/login", ".aider/login"), ""))
    scripts = {"outer.sh": "# Once claude.\npython ~/inner.py", "inner.py": "run(['codex'])", "bin/aider": "claude"}
    write(tmp_path, scripts)
    check = Check(probe=("true",), name="c", cwd=tmp_path)
    boundary = Boundary(check=check, env={"HOME": str(tmp_path), "PATH": ""}, folder=tmp_path)
    assert [each.name for each in boundary.logins_for(line)] == logins


@pytest.mark.parametrize("moved", [False, True])
def test_no_credential_in_a_toolchain_or_a_cache_can_be_read_and_their_settings_stay(rig, means, moved):
    home, secret, word = rig.base / "owner", made_up_secret(), "-".join(["marble", "orchard"])
    cargo, cache = (rig.base / "cargo", rig.base / "cache") if moved else (home / ".cargo", home / ".cache")
    rig.env = {name: value for name, value in rig.env.items() if name not in ("CARGO_HOME", "XDG_CACHE_HOME")}
    rig.env |= {"HOME": str(home)} | ({"CARGO_HOME": str(cargo), "XDG_CACHE_HOME": str(cache)} if moved else {})
    settings = f'[registries.shop]\nindex = "https://me:{secret}@example.com/"\ntoken = "{word}"\n'
    write(cargo, {"config.toml": settings, "credentials.toml": word, "note": word, "registry/a": "package\n"})
    write(cache, {"new-tool/session": word, "huggingface/api_token": word, "ms-playwright/a": "download\n"})
    write(home, {".npm/_logs/a": word, ".julia/servers/a.org/auth.toml": f'access_token = "{secret}"'})
    write(home, {".nvm/etc/npmrc": f"//example.com/:_authToken={secret}", ".deno/deno_history.txt": word})
    write(home, dict.fromkeys((".sbt/.credentials", ".pub-cache/credentials.json", ".cargo/credentials"), word))
    ordinary = {".pyenv/version": "3.12\n", ".nvm/alias/default": "lts/*\n", ".nvm/update.js": "code\n"}
    write(home, ordinary)
    for private in (cargo / "config.toml", cargo / "note", *(home / each for each in ordinary)):
        private.chmod(0o600)
    as_tools_do = "cd ${CARGO_HOME:-~/.cargo}; cat config.toml registry/a ${XDG_CACHE_HOME:-~/.cache}/ms-playwright/a"
    as_tools_do += "".join(f" ~/{each}" for each in ordinary)
    files = [str(each) for top in (home, cargo, cache) for each in top.rglob("*")]
    with workspace.copied(rig.project().job().loaded, NEVER_CANCELLED) as space:
        usual = space.run(["sh", "-c", as_tools_do], timeout=60).output
        everything = space.run(["cat", *files], timeout=60).output
    masked = settings.replace(secret, STAND_IN).replace(word, STAND_IN)
    assert usual == "".join((masked, "package\ndownload\n", *ordinary.values()))
    assert (secret in everything, word in everything) == (False, False)


def test_in_place_a_secret_in_history_is_unreadable_and_the_checkout_can_still_be_listed(rig, means):
    rig.env["API_KEY"] = secret = made_up_secret()
    rig.project({"notes": secret, "code": ""}).sh("git rm -q notes; git commit -qm Remove")
    with workspace.in_place(rig.job().loaded, NEVER_CANCELLED) as space:
        said = space.run(["sh", "-c", "ls; git log -p"], timeout=60).output
    assert said.startswith("code\n")
    assert secret not in said


def test_a_project_that_may_be_read_keeps_its_secrets_unless_they_are_named(user):
    secret, seen = made_up_secret(), user.tally("seen")
    files = {".git/HEAD": "", "code": "code\n", "api/.env": f"A_TOKEN={secret}\n", "test.key": "named\n"}
    write(user.root / "user/library", files)
    broken_project(user)
    agent = f"cd ../library || cd ~/library; cat code api/.env test.key >> {seen}"
    user.once(SUITE, "--read", "../library", "--read", "../library/test.key", agent=agent)
    assert seen.lines == ["code", "named"]


def test_a_reused_copy_is_as_good_as_a_new_one(rig, means):
    rig.project({"a/same": "1", "a/mine": "1", "b/theirs": "1", "b/forged": "1", "gone": "1", "node_modules/x": "1"})
    loaded = rig.job("exit 1").loaded
    mess = "echo 2 > a/mine; cp -p b/forged t; printf 2 > b/forged; touch -r t b/forged; mkdir -p c/d; chmod 0 c/d a"
    with reuse.keeping_copies():
        with workspace.copied(loaded, NEVER_CANCELLED) as first:
            assert first.run(["sh", "-ec", f"{mess}; echo 2 > node_modules/x"], timeout=60).code == 0
            untouched = (first.root / "node_modules").stat().st_ino
        rig.sh("printf 3 > b/theirs; rm gone; printf 4 > new")
        with workspace.copied(loaded, NEVER_CANCELLED) as second:
            assert (second.root, (second.root / "node_modules").stat().st_ino) == (first.root, untouched)
            seen = second.run(["sh", "-c", "grep -r . *; ls"], timeout=60).output
    expected = "a/mine:1 a/same:1 b/forged:1 b/theirs:3 new:4 node_modules/x:1 a b new node_modules"
    assert sorted(seen.split()) == sorted(expected.split())
    assert not first.root.exists()
