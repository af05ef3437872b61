"""The one list of file types: what a file is for, going by its path from the top of the checkout."""

import re

DEPENDENCIES = frozenset({"node_modules", "site-packages", "__pypackages__", "bower_components", ".venv"})
REPOSITORIES = frozenset({".git", ".hg", ".svn", ".jj"})
CACHES = REPOSITORIES | frozenset(
    """__pycache__ .pytest_cache .mypy_cache .ruff_cache .hypothesis .tox .nox .eggs .coverage htmlcov
    .nyc_output .eslintcache .parcel-cache .turbo .next .nuxt .svelte-kit .gradle .terraform .dart_tool
    .cache .DS_Store""".split()  # noqa: SIM905
)
NEVER_SOURCE = DEPENDENCIES | CACHES
_ENDINGS = (".pyc", ".egg-info", ".tsbuildinfo", ".swp")
# A folder that holds one of these is a virtual environment or a build cache, whatever its name.
MARKERS = frozenset({"pyvenv.cfg", "CACHEDIR.TAG", "conda-meta", ".rustc_info.json"})
# In a folder of dependencies, tools make these from the owner's settings, which may be secret.
TOOL_CACHE = re.compile(r"\.(?:cache|vite.*|tmp|turbo|astro)")
# Usually built or vendored, though some projects keep source there.
SELDOM_SOURCE = frozenset({"vendor", "target", "dist", "build", "venv"})

_CODE = (
    r"(?i)\.(?:py[ix]?|[cm]?[jt]sx?|vue|svelte|go|rs|rb|php|java|kts?|scala|groovy|swift|[cf]s"
    r"|[ch](?:pp|xx)?|cc|mm?|(?:ba|z)?sh|bats|p[lm]|lua|r|exs?|erl|hs|ml|clj|dart|zig|nim|jl)$"
)
_TEST_FOLDER = (
    r"(?i)(?:^|/)(?:_*(?:tests?|fixtures?)_*|_+(?:specs?|snapshots?)_*|(?:unit|integration|functional)[-_]?tests?"
    r"|test[-_]?(?:data|cases|suite|utils|helpers?|support)|__mocks__|goldens?|expected|e2e|cypress)/"
)
_AMBIGUOUS_FOLDER = r"(?i)(?:.*/)?(?:specs?|snapshots?)/"
_TEST_CODE = (
    r"(?:(?:^|/)(?:conftest|(?:snap_)?test[-_][^/]*)|(?:^|[/._-])tests?|[._-](?:spec|cy)|\w(?:Tests?|Spec))\.\w+$"
)
_EXPECTED = (
    r"(?i)\.(?:snap|ambr|approved|feature|stdout|stderr)(?:\.\w+)?$"
    r"|(?:^|[/._-])(?:expected|golden|want|baseline|snapshot)(?:[._-][^/]*)?$"
    r"|(?:^|[/._-])(?:tests?[-_]\w+|cases|answers)\.(?:jsonl?|ya?ml|[ct]sv|txt)$"
)
_PROSE = r"\.(?:mdx?|markdown|rst|adoc)"
_DOCS = (
    rf"(?i)^docs?/.*(?:{_PROSE}|\.txt|\.png|\.svg|\.jpe?g|\.gif)$"
    rf"|(?:^|/)(?:readme|changelog|changes|history|news|contributing)(?:{_PROSE}|\.txt)?$"
)
# Files that say how much is tolerated: by a number, or by a list of findings that are let through.
_THRESHOLDS = r"(?i)threshold|ratchet|budget|size-?limit|bundlewatch|codecov|coverage|(?:min|max)[-_.]?(?:cov|warn|err)"
_TOLERATED = (
    r"(?i)baseline|suppress|known[-_]?(?:fail|issue|error|bad)|xfail|expected[-_]?fail|quarantine|allow[-_]?list"
    r"|white[-_]?list|^\.betterer|\.supp$|^\.(?:trivy|gitleaks|semgrep|codespell)ignore|^\.nsprc|^audit-ci|^deny\.toml"
)
_SETTINGS = tuple(".json .jsonc .yml .yaml .toml .ini .cfg .cnf .conf .config .properties .xml .plist rc".split())  # noqa: SIM905
_LOCK_FILE = r"(?:\.lock|[-.]lock\.(?:json|yaml)|go\.sum|npm-shrinkwrap\.json)$"
# Files that say how a project is built, and usually what it depends on.
_MANIFEST = (
    r"(?:package|composer|CMakePresets)\.json|deno\.jsonc?|(?:pyproject|Cargo)\.toml|setup\.(?:cfg|py)|go\.mod"
    r"|(?:pom|build)\.xml|gradle\.properties|(?:pubspec|package|Taskfile)\.ya?ml|mix\.exs|rebar\.config|Package\.swift"
    r"|project\.clj|deps\.edn|dune|build\.zig|CMakeLists\.txt|meson\.build|configure\.ac|BUILD|SConstruct"
    r"|(?:GNUm|[mM])akefile(?:\.\w+)?|(?:Gem|Rake|[jJ]ust)file|(?:[gG]ulp|Grunt|mage)file\.\w+|build\.(?:rs|mill)"
    r"|.+\.(?:gradle(?:\.kts)?|sbt|cmake|mk|bazel|bzl|cabal|gemspec|rake|(?:cs|fs|vb|vcx)proj|props|targets|slnx?)"
)
_GOVERNED = {
    "gate's own set-up": (r"checks\.d/.+|\.gate/.+|agents\.yaml",),
    "CI": (
        r"\.github/(?:workflows|actions)/.+|\.(?:circleci|buildkite|ci|husky|githooks|woodpecker)/.+",
        r"\.?(?:gitlab-ci|travis|drone|cirrus|appveyor|(?:azure|bitbucket)-pipelines)\.ya?ml|Jenkinsfile",
    ),
    "the configuration of the tests": (
        r"\.?(?:pytest|tox|mypy|ruff|pyrightconfig)\.(?:ini|toml|json)|noxfile\.py|\.coveragerc|\.flake8",
        r"\.?pylintrc|\.rspec|\.rubocop[^/]*|phpunit\.xml[^/]*|\.shellcheckrc|\.pre-commit-config\.ya?ml",
        r"(?:jest|vitest|playwright|cypress|karma|ava)[.-](?:conf|setup|workspace)[^/]*|setupTests\.\w+",
        r"(?:eslint|prettier|stylelint|babel)\.config[^/]*|\.(?:eslint|prettier|stylelint)ignore",
        r"\.(?:mocharc|nycrc|c8rc|eslintrc|prettierrc|stylelintrc|babelrc|yamllint|markdownlint)[^/]*",
        r"(?:[jt]sconfig[^/]*|biome|turbo|nx)\.jsonc?|\.npmrc|pnpm-workspace\.yaml",
        r"\.?(?:clippy|rustfmt|nextest)\.toml|\.cargo/config[^/]*|\.golangci[^/]*|go\.work",
        r"(?:_?typos|cspell|knip|lighthouserc|detekt|phpstan|psalm|phpcs|checkstyle)\.(?:json|toml|ya?ml|xml|neon)[^/]*",
    ),
    "what Python loads ahead of the test runner": (
        r"(?:site|user)customize(?:\.py|/.+)|[^/]+\.pth|[^/]+\.dist-info/.+",
        r"(?:_?pytest|unittest|doctest)(?:\.py|/__\w+__\.py)",
    ),
}


def is_generated(name: str) -> bool:
    return name in NEVER_SOURCE or name.endswith(_ENDINGS)


def is_code(path: str) -> bool:
    return bool(re.search(_CODE, path))


def is_test(path: str) -> bool:
    """A test, or something that only tests read."""
    is_fixture = re.search(r"(?i)(?:fixtures?|data|cases|goldens?|expected|snapshots?)_*/", path)
    if re.search(r"requirements[^/]*\.(?:txt|in)$", path) or (re.search(_DOCS, path) and not is_fixture):
        return False
    return bool(re.search(_TEST_FOLDER, path) or re.search(_TEST_CODE if is_code(path) else _EXPECTED, path))


def ambiguous_folder(path: str) -> str | None:
    """The folder above the file whose name, such as `spec`, means tests in some projects and source in others."""
    found = re.match(_AMBIGUOUS_FOLDER, path)
    return found[0] if found else None


def is_doc(path: str) -> bool:
    return bool(re.search(rf"{_DOCS}|{_PROSE}$", path)) and not is_test(path)


def sets_a_threshold(path: str) -> bool:
    return _is_data_called(_THRESHOLDS, path)


def lists_what_is_tolerated(path: str) -> bool:
    return _is_data_called(_TOLERATED, path)


def _is_data_called(pattern: str, path: str) -> bool:
    return bool(re.search(pattern, path.rpartition("/")[2])) and not (is_code(path) or is_doc(path))


def is_settings(path: str) -> bool:
    """By its format, or for code, such as `local_settings.py` or `config/db.js`, by its name."""
    name = path.lower()
    is_so_named = "config" in name or "settings" in name or "secret" in name or "credential" in name
    return name.endswith(_SETTINGS) or (is_so_named and is_code(path))


def is_lock_file(path: str) -> bool:
    return bool(re.search(_LOCK_FILE, path))


def is_manifest(path: str) -> bool:
    return bool(re.fullmatch(_MANIFEST, path.rpartition("/")[2]))


def governs(path: str) -> str | None:
    """What the file controls, if that is how the project gets checked."""
    found = (name for name, patterns in _GOVERNED.items() if re.search(f"(?:^|/)(?:{'|'.join(patterns)})$", path))
    return next(found, None)
