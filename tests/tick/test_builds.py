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


def test_a_bundle_that_a_test_compares_with_its_source_must_be_built_first(gate):
    source = "exports.add = add\nexports.subtract = subtract\n"
    gate.write(".gitignore", "dist/\n")
    gate.write("index.js", source)
    gate.write("test/all.sh", "cmp index.js dist/bundle.js")
    build(gate, "dist/bundle.js", source, when=1)
    gate.commit()
    tick(gate, code=0)
    commit(gate, **{"index.js": f"{source}exports.divide = divide\n"})
    assert "beside `index.js`. It was built from older sources." in tick(gate)["reason"]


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


def test_an_installed_copy_of_the_project_is_named(gate):
    installed = ".venv/lib/python3/site-packages/shop/calc.py"
    gate.write(".venv/pyvenv.cfg")
    gate.write(installed, "old")
    gate.write(".gitignore", ".venv\n")
    gate.write("src/shop/calc.py", "old")
    gate.write("test/all.sh", suite("old", installed))
    gate.commit()
    tick(gate, code=0)
    commit(gate, **{"src/shop/calc.py": "new", "test/all.sh": suite("new", installed)})
    assert "Run `pip install -e .`" in tick(gate)["reason"]
