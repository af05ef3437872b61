"""Where gate keeps its files. All of them are private to the user."""

import os
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from gate import GateError

INSIDE = "GATE_INSIDE"  # Set, to the state folder, for every probe, remedy and agent.
WORKSPACE = "GATE_PROBE"  # Set for an agent, to the socket on which `gate probe` is answered.


class Home(NamedTuple):
    config: Path
    state: Path

    def folder(self, name: str) -> Path:
        return private_folder(_joined(self.state, name))

    def file(self, folder: str, name: str) -> Path:
        """Its folder is made, but the file need not exist."""
        return _joined(self.folder(folder), name)

    @property
    def surrounds_us(self) -> bool:
        """Whether this process was started by a probe, remedy or agent of this home."""
        return os.environ.get(INSIDE) == str(self.state)

    @property
    def surrounds_an_agent(self) -> bool:
        return self.surrounds_us and WORKSPACE in os.environ


def find_home() -> Home:
    """GATE_HOME, or else the platform's folders. They are the same under cron as in a shell with XDG variables."""
    if given := os.environ.get("GATE_HOME"):
        folder = Path(given).expanduser().resolve()
        return Home(folder, folder)
    import platformdirs

    usual_config, config = _places(platformdirs.user_config_path, "XDG_CONFIG_HOME")
    usual_state, state = _places(platformdirs.user_state_path, "XDG_STATE_HOME")
    is_misdirected = usual_state.is_symlink() and (state / "checks").is_dir() and not (usual_state / "checks").is_dir()
    if is_misdirected:  # On macOS, version 0.1.0 linked it to the config folder.
        usual_state.unlink()
    state = _seen_by_cron(usual_state, state)
    if usual_config != usual_state:
        return Home(_seen_by_cron(usual_config, config), state)
    # On macOS the two are one folder, so the link to a config folder elsewhere goes inside it.
    link = state / "config"
    if config != usual_config and not (state / "agents.yaml").exists():
        return Home(_seen_by_cron(link, config), state)
    return Home(link.resolve() if link.exists() else state, state)


def private_folder(path: Path) -> Path:
    try:
        if not os.path.isdir(path):
            path.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise GateError(f"cannot make {path}: {error.strerror}. Set GATE_HOME to a folder you can write to.") from None
    return path


def write_private(path: Path, content: str | bytes, *, mode: int = 0o600) -> None:
    """Replaces a file whole: after a crash or on a full disk, it is either the old one or the new one."""
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            if mode != 0o600:  # Some file systems refuse every chmod.
                os.fchmod(file.fileno(), mode)
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@lru_cache(maxsize=4096)
def _joined(folder: Path, name: str) -> Path:
    """Every tick asks for the same few paths, and a `Path` is slow to build."""
    return folder / name


def _places(locate: Callable[[str], Path], variable: str) -> tuple[Path, Path]:
    """The usual folder, and the one that the variable chooses."""
    chosen = locate("gate")
    if (value := os.environ.pop(variable, None)) is None:
        return chosen, chosen
    usual = locate("gate")
    os.environ[variable] = value
    return usual, chosen


def _seen_by_cron(usual: Path, chosen: Path) -> Path:
    """Cron lacks the shell's XDG variables, so the usual place is linked to the one that they choose."""
    if usual == chosen:
        return chosen.resolve()
    if not chosen.exists() and usual.is_dir() and not usual.is_symlink():
        return usual.resolve()
    private_folder(chosen)
    if not os.path.lexists(usual):
        private_folder(usual.parent)
        usual.symlink_to(chosen)
    return chosen.resolve()
