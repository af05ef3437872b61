"""What a check's commands need of a machine whose home folders are out of sight: programs, toolchains and caches."""

import base64
import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from gate.system.digest import digest_of
from gate.workspace.folders import existing, locate, paths_in
from gate.workspace.probe_files import LARGEST_SCRIPT, programs_in
from gate.workspace.secret_paths import may_be_secret

# In these lists, each word is a path from the home folder, or a variable that holds paths.
_INSTALLED = """
    .pyenv .rye .pixi .conda miniconda3 miniforge3 mambaforge anaconda3 micromamba .virtualenvs .local/lib
    .local/pipx .local/share/pipx .local/share/uv/python .local/share/uv/tools .local/share/pypoetry
    .local/share/virtualenvs .local/share/hatch .local/share/pdm .cache/pypoetry/virtualenvs Library/Python
    Library/Caches/pypoetry/virtualenvs .nvm .volta .fnm .local/share/fnm .nodenv .bun .deno .rustup .cargo go/bin sdk
    .asdf .local/share/mise .sdkman .jdks .rbenv .rvm .gem .local/share/gem .ghcup .opam .dotnet .swiftly .nix-profile
    Android/Sdk Library/Android/sdk .docker/cli-plugins .docker/contexts
    $PYENV_ROOT $UV_PYTHON_INSTALL_DIR $UV_TOOL_DIR $PIPX_HOME $POETRY_HOME $POETRY_VIRTUALENVS_PATH $WORKON_HOME
    $NVM_DIR $FNM_DIR $VOLTA_HOME $BUN_INSTALL $NODE_PATH $GOROOT $RUSTUP_HOME $CARGO_HOME $ASDF_DIR $ASDF_DATA_DIR
    $MISE_DATA_DIR $JAVA_HOME $MAVEN_HOME $ANDROID_HOME $DOTNET_ROOT $GEM_HOME $GEM_PATH $RBENV_ROOT $LD_LIBRARY_PATH
    $LD_PRELOAD $SSL_CERT_FILE $SSL_CERT_DIR $NODE_EXTRA_CA_CERTS $REQUESTS_CA_BUNDLE $CURL_CA_BUNDLE
    $CODEX_CA_CERTIFICATE $PYTHONUSERBASE $PKG_CONFIG_PATH $PLAYWRIGHT_BROWSERS_PATH
"""
# Caches that a tool could fill again, by compiling or by installing. Any cache that is in no list here starts empty.
_SCRATCH_CACHES = ".npm/_cacache .pnpm-store .ccache"
_CACHE_VARIABLE = r"(?i)(?!XDG_CACHE_HOME$)\w*CACHE(?:_?(?:DIR|HOME|FOLDER))?|\w*STORE_DIR"
# Caches that a suite reads as it runs, and could not fill without the network.
_DOWNLOADS = """
    .npm/_npx .yarn .local/share/pnpm Library/pnpm .bun/install/cache .node-gyp .cargo/registry .cargo/git go/pkg
    .m2/repository .m2/wrapper .gradle/caches .gradle/wrapper .gradle/jdks .ivy2 .sbt .nuget/packages .stack .cabal .mix
    .hex .pub-cache .julia .conan2/p .terraform.d/plugin-cache
    $GOMODCACHE $PNPM_HOME $COREPACK_HOME $GRADLE_USER_HOME $CYPRESS_CACHE_FOLDER $PUPPETEER_CACHE_DIR $HF_HUB_CACHE
    $TRANSFORMERS_CACHE $POETRY_CACHE_DIR $TF_PLUGIN_CACHE_DIR $PUB_CACHE $COURSIER_CACHE
"""
# The same two kinds of cache, from ~/.cache or ~/Library/Caches.
_CACHED_SCRATCH = """
    go-build golangci-lint staticcheck pip uv pypoetry/cache pypoetry/artifacts pdm yarn Yarn pnpm ccache sccache zig
    composer bazel opencode
"""
_CACHED_DOWNLOADS = """
    ms-playwright Cypress puppeteer selenium electron node node-gyp prisma deno pre-commit huggingface torch coursier
    Coursier bazelisk ms-playwright-go mongodb-binaries pyright-python
"""
_ABOVE = "node_modules .cargo/config.toml rust-toolchain.toml .python-version .tool-versions .nvmrc .editorconfig"
_ENVIRONMENTS = ("VIRTUAL_ENV", "CONDA_PREFIX", "UV_PROJECT_ENVIRONMENT")
_OF_AN_INSTALLATION = ("lib", "libexec", "pyvenv.cfg", "conda-meta", "versions")
_MOST_PROGRAMS = 1000


def installed(home: Path, env: Mapping[str, str]) -> list[Path]:
    return locate(_INSTALLED, env, home)


def caches(home: Path, env: Mapping[str, str]) -> list[Path]:
    return [*locate(_SCRATCH_CACHES, env, home), *_among_caches(_CACHED_SCRATCH, home, env)]


def named_caches(env: Mapping[str, str]) -> dict[str, Path]:
    """The variables that name one tool's cache, which may start empty."""
    named = (name for name, value in env.items() if os.path.isabs(value) and re.fullmatch(_CACHE_VARIABLE, name))
    return {name: Path(env[name]) for name in named if f"${name}" not in _DOWNLOADS.split()}


def downloads(home: Path, env: Mapping[str, str]) -> list[Path]:
    modules = [each / "pkg" for each in paths_in(env.get("GOPATH", ""))]
    return [*locate(_DOWNLOADS, env, home), *modules, *_among_caches(_CACHED_DOWNLOADS, home, env)]


def cache_folders(home: Path, env: Mapping[str, str]) -> list[Path]:
    """Where all programs keep their caches, browsers and mail programs included."""
    return locate(".cache Library/Caches $XDG_CACHE_HOME", env, home)


def _among_caches(names: str, home: Path, env: Mapping[str, str]) -> list[Path]:
    return [each for folder in cache_folders(home, env) for each in existing(folder, names.split())]


def environments(env: Mapping[str, str]) -> list[Path]:
    """The Python environments that the variables name."""
    on_path = (each.parent for each in paths_in(env.get("PATH", "")))
    named = [each for name in _ENVIRONMENTS for each in paths_in(env.get(name, ""))]
    return named + [each for each in on_path if os.path.exists(each / "pyvenv.cfg")]


def poetry_environment(project: Path, env: Mapping[str, str]) -> Path | None:
    """Poetry finds it by a hash of the project's path, so from anywhere else it would make an empty one."""
    digest = base64.urlsafe_b64encode(bytes.fromhex(digest_of(bytes(project)))).decode()[:8]
    stores = locate(".cache/pypoetry Library/Caches/pypoetry $POETRY_CACHE_DIR", env)
    folders = [each / "virtualenvs" for each in stores] + paths_in(env.get("POETRY_VIRTUALENVS_PATH", ""))
    found = [each for folder in folders for each in folder.glob(f"*-{digest}-py*")]
    return max(found, key=os.path.getmtime, default=None)


def above(folder: Path) -> list[Path]:
    """What tools look for in the folders above a project."""
    return [each for parent in folder.parents for each in existing(parent, _ABOVE.split())]


def is_installation(folder: Path) -> bool:
    """Whether a folder that has programs in its `bin` belongs to them."""
    is_tool = folder.name.startswith(".") or not os.path.exists(folder / ".git")
    return is_tool and bool(existing(folder, _OF_AN_INSTALLATION))


def gates_own() -> list[Path]:
    """What the `gate` command runs from."""
    click = find_spec("click")  # Any of gate's dependencies shows where they are installed.
    assert click
    packages = (Path(__file__).parents[1], Path(click.origin or "").parents[1])
    return [Path(sys.executable), Path(sys.prefix), Path(sys.base_prefix), *packages]


class Programs:
    """Follows programs to all that they run from: through links, `#!` lines, wrapper scripts and environments."""

    def __init__(self, lines: Iterable[str], env: Mapping[str, str], cwd: Path) -> None:
        self.env, self.cwd = env, cwd
        self.needs: dict[Path, None] = {}  # As they are spelled. A folder may be too wide to be opened.
        self.named: set[Path] = set()  # The programs that a line runs. Only these are read for what they call.
        for line in lines:
            self._add_line(line, env)

    def _add_line(self, line: str, variables: Mapping[str, str]) -> None:
        for name in programs_in(line):
            spelled = re.sub(r"^~/", "$HOME/", name)
            spelled = re.sub(r"\$\{?(\w+)\}?", lambda variable: variables.get(variable[1], ""), spelled)
            found = spelled if "/" in spelled else shutil.which(spelled, path=self.env.get("PATH"))
            if found:
                self.add(self.cwd / found)

    def add_folder(self, folder: Path) -> None:
        """Adds a folder of PATH, whose links may lead anywhere."""
        self._add_installation(folder)
        own = folder.parent if folder.parent in self.needs else folder
        for link in filter(Path.is_symlink, folder.glob("*")):
            if len(self.needs) < _MOST_PROGRAMS and not Path(os.path.realpath(link)).is_relative_to(own):
                self.add(link, is_named=False)

    def add(self, program: Path, *, is_named: bool = True) -> None:
        if program in (self.named if is_named else self.needs) or not os.path.isfile(program):
            return
        if may_be_secret(program.name):  # As in `source ~/.env`.
            return
        real = program.resolve()
        self.needs |= dict.fromkeys((program, real))
        if is_named:
            self.named.add(program)
        for folder in {program.parent.resolve(), real.parent}:
            self._add_installation(folder)
        with suppress(OSError, ValueError), real.open("rb") as file:
            first = os.fsdecode(file.readline(300))
            if first.startswith("#!"):
                self._add_line(shlex.join(first[2:].split()), self.env)
            is_shell = re.match(r"#!.*sh\b", first) or real.suffix in (".sh", ".bash")
            if is_named and is_shell and len(self.needs) < _MOST_PROGRAMS:
                variables = {**self.env, "basedir": str(real.parent)}  # As npm's shims call their folder.
                self._add_line(first + os.fsdecode(file.read(LARGEST_SCRIPT)), variables)

    def _add_installation(self, folder: Path) -> None:
        """A program's folder, and the installation that it belongs to: node_modules, or the folder above `bin`."""
        top = folder.parent
        if folder in self.needs:
            return
        self.needs[folder] = None
        if "node_modules" in folder.parts:
            self.needs[Path(*folder.parts[: folder.parts.index("node_modules") + 1])] = None
        elif folder.name in ("bin", "sbin", "shims") and top.name not in (".local", ".config"):
            if is_installation(top):
                self.needs[top] = None
            with suppress(OSError):
                for base in re.findall(r"(?m)^home *= *(/.*)", os.fsdecode((top / "pyvenv.cfg").read_bytes())):
                    self._add_installation(Path(base.strip()))
                self.add(folder / "python", is_named=False)
