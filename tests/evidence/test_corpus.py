from tests.evidence.corpus import cases, judge

# Faults of the environment that wake an agent, because their logs do not show what went wrong.
KNOWN_MISSES = {
    "python-rare-package-1",  # With no project to look at, a rare package might be the project's own module.
    "python-rare-package-2",
    "py-unix-1",  # A missing socket reads as any missing file.
    "py-worker-1",  # A killed worker reads as a crashed one.
    "py-tox-1",  # pip, told not to retry, says the same of a dead index as of a misspelt package.
    "ops-memory-1",  # Perl panics when it runs out of memory.
    "ops-memory-2",
    "fourth-w-db-1",  # Jest prints what the app logged apart from the test that got a 500.
}
# Defects that are left asleep, because a test that wanted no error and got a refusal reads as an outage.
SLEEPING_DEFECTS = {"fourth-kv-wanterr-1", "fourth-kv-wanterr-2"}


def test_every_log_is_read_as_labelled_but_for_the_known_misses():
    results = judge(cases())
    assert all(results.values())
    misses = {(measure, name) for measure, each in results.items() for name, right in each.items() if not right}
    assert misses == {
        *(("environment left asleep", name) for name in KNOWN_MISSES),
        *(("defects that wake", name) for name in SLEEPING_DEFECTS),
    }
