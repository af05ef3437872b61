"""What a file is for, going by its path."""

import re

_CODE = frozenset(
    """py pyi pyx js jsx mjs cjs ts tsx mts cts vue svelte go rs rb php java kt kts scala groovy swift cs fs
    c h cc cpp cxx hpp m mm sh bash zsh bats pl pm lua r ex exs erl hs ml clj dart zig nim jl""".split()  # noqa: SIM905
)
_TEST_FOLDER = re.compile(
    r"(?:^|/)(?:_*(?:tests?|specs?|snapshots?|fixtures?)_*|(?:unit|integration|e2e|functional)[-_]?tests?"
    r"|test[-_]?(?:data|cases|suite|utils|helpers?|support)|__mocks__|goldens?|expected|e2e|cypress)/",
    re.IGNORECASE,
)
_TEST_CODE = re.compile(
    r"(?:^|/)(?:conftest|tests?|test[-_][^/]*|[^/]*[._-](?:tests?|spec|cy)|[^/]*[a-z](?:Tests?|Spec|IT))\.\w+$"
)
_EXPECTED = re.compile(
    r"\.(?:snap|ambr|golden|expected|approved|bats|feature|stdout|stderr)(?:\.\w+)?$"
    r"|(?:^|[/._-])(?:expected|golden|want|baseline|snapshot)(?:[._-][^/]*)?$",
    re.IGNORECASE,
)
_CONFIGURATION = re.compile(
    r"(?:^|/)(?:\.?(?:pytest|tox|mypy|ruff|clippy|rustfmt|nextest|biome|pyrightconfig|turbo|nx|deno)\.(?:ini|toml|jsonc?)"
    r"|noxfile\.py|\.coveragerc|\.flake8|\.?pylintrc|\.rspec|\.rubocop[^/]*|phpunit\.xml[^/]*|\.shellcheckrc"
    r"|(?:jest|vitest|playwright|cypress|karma|eslint|prettier|stylelint|ava|babel)[.-](?:config|conf|setup|workspace)[^/]*"
    r"|\.(?:mocharc|nycrc|c8rc|eslintrc|prettierrc|stylelintrc|babelrc|golangci|yamllint|markdownlint)[^/]*"
    r"|\.(?:eslint|prettier|stylelint)ignore|setupTests\.\w+|[jt]sconfig[^/]*\.json|\.npmrc|pnpm-workspace\.yaml"
    r"|\.cargo/config[^/]*|go\.work|\.pre-commit-config\.ya?ml"
    # Python loads these in front of the test runner, or in its place.
    r"|(?:site|user)customize(?:\.py|/.+)|[^/]+\.pth|[^/]+\.dist-info/.+|(?:_?pytest|unittest|doctest)(?:\.py|/__\w+__\.py))$"
)
_CI = re.compile(
    r"(?:^|/)(?:\.github/(?:workflows|actions)/|\.(?:circleci|buildkite|ci|husky|githooks|woodpecker)/"
    r"|(?:\.(?:gitlab-ci|travis|drone|cirrus)|azure-pipelines|bitbucket-pipelines|\.?appveyor)\.ya?ml$|Jenkinsfile$)"
)
_GATE = re.compile(r"(?:^|/)(?:checks\.d/|\.gate/|agents\.yaml$)")
_LOCK_FILE = re.compile(r"(?:\.lock|[-.]lock\.(?:json|yaml)|go\.sum|npm-shrinkwrap\.json)$")


def is_code(path: str) -> bool:
    _, dot, suffix = path.rpartition(".")
    return bool(dot) and suffix.lower() in _CODE


def is_test(path: str) -> bool:
    """A test, or something that only tests read."""
    return bool(_TEST_FOLDER.search(path) or (_TEST_CODE if is_code(path) else _EXPECTED).search(path))


def is_lock_file(path: str) -> bool:
    return bool(_LOCK_FILE.search(path))


def governs(path: str) -> str | None:
    """What the file controls, if that is how the project gets checked."""
    kinds = {"gate's own set-up": _GATE, "CI": _CI, "the configuration of the tests": _CONFIGURATION}
    return next((name for name, pattern in kinds.items() if pattern.search(path)), None)
