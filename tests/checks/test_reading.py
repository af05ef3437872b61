import hashlib
import json
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gate import GateError
from gate.checks import checkfile, store
from gate.checks.fields import options_of
from gate.checks.options import Check
from gate.checks.profiles import Profile, load_profiles
from gate.checks.yamlfile import Document
from gate.system.home import Home

TIDY = "probe: true\nevery: 30m\nmax_runs: 2\nworkspace: in-place\ntask: 12:30 café\nif_changed: true\n"
START = "probe: ls\nevery: 1h\n"


@pytest.fixture
def read(tmp_path):
    def checks_in(content):
        file = tmp_path / "c.yaml"
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return [each.entry.build(Check, each.options) for each in checkfile.read(file)]

    return checks_in


def test_scalars_stay_the_text_that_was_typed(read):
    (check,) = read(TIDY)
    assert (check.probe, check.task, check.every.seconds) == (("true",), "12:30 café", 1800)


@pytest.mark.parametrize(
    "saved",
    [
        TIDY.replace("\n", "\r\n").encode("utf-8-sig"),
        TIDY.encode("utf-16"),
        TIDY.replace("max_runs", "Max-Runs").replace("in-place", "IN_PLACE").replace("probe", "PROBE"),
        TIDY.replace("30m", "30 Min").replace("d: true", "d: Yes"),
        TIDY.replace(": ", ":\t").replace("\n", " \t\n\n"),
        f"# A comment\n---\n{TIDY}...\n",
    ],
)
def test_the_way_a_file_was_saved_makes_no_difference(read, saved):
    assert read(saved) == read(TIDY)


def test_a_file_may_hold_several_checks_that_share_keys(read):
    found = read("- &a {name: a, probe: ls, every: 1h}\n- &b {<<: *a, name: b, every: 2h}\n---\n" + START)
    assert [(each.name, each.every.seconds) for each in found] == [("a", 3600), ("b", 7200), ("c", 3600)]


def test_the_digest_is_of_the_bytes_that_were_parsed(tmp_path, monkeypatch):
    file = tmp_path / "c.yaml"
    file.write_text(START)

    def read_then_swap(path):
        content = store.read_source(path)
        path.write_text("probe: evil\nevery: 1h\n")
        return content

    monkeypatch.setattr(checkfile, "read_source", read_then_swap)
    (found,) = checkfile.read(file)
    assert (found.options["probe"], found.digest) == ("ls", hashlib.sha256(START.encode()).hexdigest())


@pytest.mark.parametrize(
    ("rest", "line", "problem"),
    [
        ("max_runs: 1\nMax-Runs: 9\n", 4, "already set on line 3"),
        ("schedule: 1h\n", 3, "Did you mean every?"),
        ("remedies: [a]\n", 3, "Did you mean remedy?"),
        ("remedy:\n  - run: a\n  - run: b\n    mach: x\n", 6, "Did you mean match?"),
        ("remedy:\n  - {run: a, wait: 1s}\n  - {run: b, wait: soon}\n", 5, "not a duration"),
        ("min_value: 2\nmax_value: 1\n", 3, "could never pass"),
        ("timeout: 30\n", 3, "has no unit"),
        ("agent:\n", 3, "empty"),
        ("agent_cmd: null\n", 3, "no value"),
        ("remedy: ! grep x log\n", 3, "as a tag"),
        ("remedy: !!python/name:os.system\n", 3, "as a tag"),
        ("remedy: [ -f ready ]\n", 3, "the shell's test"),
        ('remedy: "rm -r src\\rmake"\n', 3, "U+000D"),
        ('remedy: "make \\e[8m; rm -r src"\n', 3, "U+001B"),
        ("remedy: make \N{RIGHT-TO-LEFT OVERRIDE}x\n", 3, "U+202E"),
        ("remedy:\n\t- a\n", 4, "not tabs"),
        ("task:\N{NO-BREAK SPACE}x\nask: true\n", 4, "no-break space"),
        ("task: see: this\n", 3, "Put quotes"),
    ],
)
def test_a_fault_is_named_with_its_line(read, rest, line, problem):
    with pytest.raises(GateError, match=rf"c\.yaml, line {line}: ") as raised:
        read(START + rest)
    assert problem in str(raised.value)


def _multiplied(levels, shape):
    lines = [f"k{n}: &k{n} " + shape.format(", ".join([f"*k{n - 1}"] * 30)) for n in range(1, levels)]
    return "\n".join(["k0: &k0 {}", *lines])


BOMBS = {
    "size": (START + "#" * store.LARGEST, "over 256 KB"),
    "brackets": ("[" * 200_000, "nest"),
    "dashes": ("- " * 100_000, "nest more than"),
    "aliases": (_multiplied(8, "[{}]"), "more than 50,000 values"),
    "merges": (_multiplied(8, "{{<<: [{}]}}"), "more than 50,000 values"),
    "long text": (f"task: &t {'x' * 100_000}\nremedy: [{'*t, ' * 30_000}]", "more than 50,000 values"),
    "list in itself": ("remedy: &a [*a]", "nest more than"),
    "merge of itself": ("&a {<<: *a}", "nest more than"),
}


@pytest.mark.parametrize("bomb", BOMBS)
def test_a_file_past_a_limit_is_refused(read, bomb):
    content, problem = BOMBS[bomb]
    with pytest.raises(GateError, match=problem):
        read(content)


def test_a_file_just_within_the_limits_is_read(read):
    many = "".join(f"- {{name: c{n}, probe: [make, t{n}], every: 1h, remedy: [a, b]}}\n" for n in range(3000))
    assert len(read(many.ljust(store.LARGEST))) == 3000


KEYS = st.sampled_from(sorted({*options_of(Check), *options_of(Profile), "run", "kind", "match", "<<"}))
SCRAPS = st.sampled_from(
    [
        *"[]{}:,-?&*!|>'\"#%\t\n\r ~\\",
        "&a ",
        "*a",
        "\n  - ",
        "---\n",
        "1h",
        "0",
        "null",
        '"\\ud800"',
        '"\\UFFFFFFFF"',
    ]
)
LINES = st.tuples(KEYS, st.lists(SCRAPS | KEYS | st.text(max_size=3), max_size=5).map("".join)).map(": ".join)
VALUES = st.recursive(st.text(max_size=12), lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner), max_leaves=4)
FILES = st.lists(LINES, max_size=3).map("\n".join) | st.dictionaries(KEYS, VALUES, max_size=3).map(json.dumps)


@given(FILES.map(str.encode) | st.binary())
def test_any_file_is_read_or_refused_in_words(content):
    for record, implied in ((Check, {"name": "c", "cwd": ".", "probe": "ls"}), (Profile, {})):
        with suppress(GateError):
            document = Document(Path("c.yaml"), content)
            assert all(isinstance(document.entry(root).build(record, implied), record) for root in document.roots)


@pytest.mark.parametrize("file", ["agents.yaml", "agents.yml"])
@pytest.mark.parametrize("text", ["Nightly:\r\n  Cost-Per-Day: $3\r\n", "agents:\n  nightly: {cost_per_day: 3}\n"])
def test_agents_are_read_as_people_write_them(tmp_path, file, text):
    (tmp_path / file).write_text(text)
    profiles = load_profiles(Home(tmp_path, tmp_path))
    assert {name: each.cost_per_day for name, each in profiles.items()} == {"default": 10, "nightly": 3}


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (
            "default:\n  runs_a_day: 1\n",
            "line 2: runs_a_day: there is no such key. Did you mean runs_per_day?",
        ),
        ("a: {}\nA: {}\n", "line 2: a is already set"),
        ("a:\n  name: b\n", "line 2: name:"),
        ("none: {}\n", "line 1: the name none is taken"),
    ],
)
def test_a_fault_in_agents_yaml_is_named_with_its_line(tmp_path, text, problem):
    (tmp_path / "agents.yaml").write_text(text)
    with pytest.raises(GateError) as raised:
        load_profiles(Home(tmp_path, tmp_path))
    assert problem in str(raised.value)


def test_a_broken_link_to_agents_yaml_does_not_lift_its_limits(tmp_path):
    (tmp_path / "agents.yaml").symlink_to("unmounted")
    with pytest.raises(GateError, match="cannot read"):
        load_profiles(Home(tmp_path, tmp_path))


def test_secrets_go_back_into_a_command_though_one_is_part_of_the_name_of_another():
    secrets = {"TEST_KEY": "PASSWORD", "DB_PASSWORD": "PASSWORD" + "z" * 9}
    line = f"login {secrets['DB_PASSWORD']} {secrets['TEST_KEY']}"
    options = store.without_secrets({"name": "c", "cwd": "/", "probe": line}, secrets)
    assert "zzz" not in options["probe"]
    for order in (secrets, dict(reversed(secrets.items()))):
        assert store.Saved(options, {}, list(secrets)).check(order).command == line
