"""Build output that git ignores, through the real command."""

import os

import pytest

from tests.tick.asking import ask, would_wake
from tests.tick.test_cause import commit


def suite(wanted, runs):
    """It passes if the file that it `runs` says what is `wanted`."""
    return f"said=$(cat {runs}) && {{ [ $said = {wanted} ] || {{ echo 'FAILED test_calc::test_add'; false; }}; }}"


def build(gate, output, text, when):
    os.utime(gate.write(output, text), (when, when))


def built_project(gate, output="dist/calc.js", runs=None):
    gate.write(".gitignore", "dist/\n*_pb2.py\n")
    gate.write("src/calc.ts", "old")
    gate.write("test/all.sh", suite("old", runs or output))
    build(gate, output, "old", when=1)
    gate.commit()


def tick(gate, *options, **settings):
    return ask(gate, "sh test/all.sh", *options, **settings)


@pytest.mark.parametrize(
    ("output", "has_passed"), [("dist/calc.js", False), ("dist/bundle.js", True), ("src/calc_pb2.py", True)]
)
def test_output_built_from_older_sources_wakes_nothing(gate, output, has_passed):
    built_project(gate, output)
    if has_passed:
        tick(gate, code=0)
    commit(gate, **{"src/calc.ts": "new", "test/all.sh": suite("new", output)})
    assert tick(gate)["asleep"] == "environment"
    assert "without `src/calc.ts`. It was built from older sources. Build it again." in gate.told.text


def test_output_that_the_probe_does_not_run_hides_no_defect(gate):
    built_project(gate, runs="src/calc.ts")
    tick(gate, code=0)
    commit(gate, **{"src/calc.ts": "wrong", "test/all.sh": suite("new", "src/calc.ts")})
    assert would_wake(tick(gate))


def test_a_source_that_the_probe_does_not_run_hides_no_defect(gate):
    gate.write("src/other.ts", "old")
    built_project(gate, runs="src/other.ts")
    tick(gate, code=0)
    commit(gate, **{"src/calc.ts": "new", "test/all.sh": suite("new", "src/other.ts")})
    assert would_wake(tick(gate))


def test_stale_output_that_only_other_tests_need_hides_no_defect(gate):
    built_project(gate)
    gate.write("src/other.ts", "old")
    tests = "[ -e dist/calc.js ] || echo 'FAILED test_web::test_served'; " + suite("old", "src/other.ts")
    commit(gate, **{"test/all.sh": tests})
    tick(gate, code=0)
    commit(gate, **{"src/calc.ts": "new", "src/other.ts": "wrong"})
    assert would_wake(tick(gate))


def test_output_that_a_defective_source_needs_hides_no_defect(gate):
    gate.write("src/other.ts", "old")
    built_project(gate, "dist/bundle.js", runs="src/other.ts")
    tick(gate, code=0)
    commit(gate, **{"src/calc.ts": "new", "test/all.sh": "ls dist && " + suite("new", "src/other.ts")})
    assert would_wake(tick(gate))


def test_a_defect_in_a_fresh_build_asks_for_the_setup_with_which_it_wakes(gate):
    built_project(gate)
    tick(gate, code=0)
    os.utime(gate.write("src/calc.ts", "wrong"), (2, 2))
    build(gate, "dist/calc.js", "wrong", when=3)
    (gate.project / "test/all.sh").write_text(suite("new", "dist/calc.js"))
    assert (tick(gate)["asleep"], gate.notices) == ("unfinished-work", [])
    commit(gate)
    assert "No patch can be tried until gate can build it" in tick(gate)["reason"]
    assert would_wake(tick(gate, "--setup", "cp src/calc.ts dist/calc.js"))


def test_output_of_a_deleted_source_is_named(gate):
    gate.write(".gitignore", "dist/\n")
    gate.write("src/calc.sh", "[ -e data ]")
    gate.write("dist/calc.sh", "[ -e data ]")
    gate.write("data")
    gate.write("test/all.sh", "for each in $(find dist -type f); do sh $each || exit; done")
    gate.commit()
    tick(gate, code=0)
    gate.git("rm", "-q", "src/calc.sh", "data")
    commit(gate)
    assert "The source of `dist/calc.sh` is gone" in tick(gate)["reason"]


@pytest.mark.parametrize("runs", [".venv/lib/python3/site-packages", "src"])
def test_an_installed_copy_of_the_project_is_named_only_if_the_probe_runs_it(gate, runs):
    gate.write(".venv/pyvenv.cfg")
    for module in ("calc", "tax"):
        gate.write(f".venv/lib/python3/site-packages/shop/{module}.py", "old")
        gate.write(f"src/shop/{module}.py", "old")
    gate.write(".gitignore", ".venv\n")
    gate.write("test/all.sh", suite("old", f"{runs}/shop/calc.py"))
    gate.commit()
    tick(gate, code=0)
    commit(gate, **{"src/shop/tax.py": "new", "test/all.sh": suite("new", f"{runs}/shop/calc.py")})
    found = tick(gate)
    assert would_wake(found) if runs == "src" else "Run `pip install -e .`" in found["reason"]
