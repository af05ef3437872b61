"""A copy has the project's real history, as far as it holds no secret."""

import subprocess

import pytest

from gate.workspace import history, vetting
from gate.workspace.secrets import Withholder
from tests.support.repair import CALC, CHECK, FIX, write
from tests.workspace.test_secrets import key, secret

# The agent's objects, and the probe's.
EVERYTHING = "git log -p --all; git cat-file --batch-all-objects --batch"


def head(rig):
    return subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=rig.folder, text=True).strip()


def test_commits_keep_their_ids_and_lose_their_secrets(rig):
    live, gone, stashed = secret("live"), secret("gone"), secret("stashed")
    rig.project()
    write(
        rig.folder,
        {".env": f"TOKEN={live}\n", "old.env": f"TOKEN={gone}\n", "a.key": key("key"), "notes": f"use {live}"},
    )
    rig.sh("git add -A; git commit -qm 'Add the settings'; git rm -q --cached .env; git rm -q old.env a.key notes")
    rig.sh(f"git commit -qm 'Untrack {live}'; git tag -am 'For {live}' v1; git commit -qm Later --allow-empty")
    rig.sh(f"echo {stashed} >> calc.py; git stash -q")
    with rig.job().prepare() as place:
        seen = rig.act(place, f"{EVERYTHING}; git describe --tags")
    for shown in (head(rig), "Add the settings", "Untrack withheld-by-gate", "+use withheld-by-gate", "v1-"):
        assert shown in seen
    assert [each for each in (live, gone, stashed, secret("key")) if each in seen] == []


def test_a_token_that_was_taken_out_of_the_source_is_not_left_in_its_history(rig):
    token = f"ghp_{secret('a')}{secret('b')[:10]}"
    source = f'TOKEN = "{token}"\nKEY = {key("key")!r}\n'
    write(rig.project().folder, {"client.py": source, ".env.example": f"TOKEN={token}\n"})
    rig.sh("git add -A; git commit -qm Add; git rm -q client.py .env.example; git commit -qm 'Take the token out'")
    with rig.job().prepare() as place:
        seen = rig.act(place, EVERYTHING)
    assert ('TOKEN = "ghp_' in seen, token in seen, secret("key") in seen) == (True, False, False)


def test_a_probe_sees_a_clean_tree_though_a_secret_file_is_tracked(rig):
    write(rig.project().folder, {".env": f"TOKEN={secret('live')}\n", "a.key": key("key")})
    rig.sh("git add -A; git commit -qm More")
    with rig.job(
        f'test -z "$(git status --porcelain -uno)" && test $(git rev-parse HEAD) = {head(rig)} && {CHECK}'
    ).prepare() as place:
        assert not place.why_read_only


def test_the_agents_own_undo_keeps_the_owners_unsaved_work(rig):
    undos = (
        "git reset --hard",
        "git checkout .",
        "git stash -u",
        "git reset --hard HEAD~1 || :",
        "git checkout HEAD~1 || :",
        "git switch -c old HEAD~1 || :",
        "git reset HEAD~1 || git reset --hard",
        "git checkout -f $(git branch --show-current)",
    )
    rig.project().sh("echo '# unsaved' >> check.py; echo draft > new.txt")
    with rig.job().prepare() as place:
        for undo in undos:
            rig.act(place, f"{undo}; git clean -fdq")
            assert place.patch() is None, undo
        rig.act(place, FIX)
        assert place.patch().files == ("calc.py",)


def test_the_agents_undo_restores_the_very_bytes_though_git_converts_line_endings(rig):
    rig.project({**CALC, ".gitattributes": "*.txt text eol=crlf\n", "notes.txt": b"one\r\ntwo\r\n"})
    assert rig.patch(rig.job(), f"rm notes.txt; git checkout .; {FIX}").files == ("calc.py",)


def test_a_shallow_clone_whose_one_message_holds_a_secret_has_a_history_that_git_can_read(rig):
    rig.env["SHOP_TOKEN"] = secret("live")
    rig.project().sh(
        f"git commit -q --allow-empty -m 'Use {secret('live')}'; git clone -q --depth 1 file://$PWD ../one"
    )
    with rig.job(cwd=rig.base / "one").prepare() as place:
        assert rig.act(place, "git log --format=%s") == "Use withheld-by-gate\n"


@pytest.mark.parametrize(("limit", "value"), [("MOST_COMMITS", 2), ("MOST_BYTES", 1)])
def test_a_long_history_ends_as_a_shallow_one_does(rig, monkeypatch, limit, value):
    rig.project().sh("for n in 1 2 3; do echo $n > n; git add n; git commit -qm Step$n; done")
    monkeypatch.setattr(vetting, limit, value)
    with rig.job().prepare() as place:
        assert rig.act(place, "git fsck --no-dangling && git log --format=%s").split() == ["Step3", "Step2"]


@pytest.mark.parametrize(("tag", "describe"), [("-am One", ""), ("", "--tags")])
def test_the_last_tag_is_found_however_old_it_is(rig, monkeypatch, tag, describe):
    rig.project().sh(f"git tag {tag} v1; for n in 1 2 3 4 5; do echo $n > n; git add n; git commit -qm Step$n; done")
    monkeypatch.setattr(vetting, "MOST_COMMITS", 2)
    with rig.job(f"git describe {describe} || exit 0; {CHECK}").prepare() as place:
        assert f"v1-2-g{head(rig)[:7]}" in place.space.probe().output
        assert rig.act(place, f"git log -p >/dev/null && git describe {describe}").startswith("v1-")


def test_in_place_the_git_folder_is_hidden_if_a_live_secret_was_ever_committed(rig):
    rig.env["SHOP_TOKEN"] = secret("live")
    secrets = Withholder(rig.project().job().loaded)
    assert history.secret_parts(history.read(rig.folder), secrets) == []
    rig.sh(f"echo {secret('live')} > notes; git add notes; git commit -qm A; git rm -q notes; git commit -qm B")
    assert history.secret_parts(history.read(rig.folder), secrets) == [rig.folder / ".git"]
