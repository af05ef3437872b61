"""What people see in a real terminal of 80 by 24, and in a pipe."""

import re
import shutil
import signal
import subprocess
import tempfile

import psutil
import pytest

from tests.support.cli import wait_for
from tests.ui.board import scenes

COLOUR = r"\x1b\[(?:\d+;)*(?:[349][0-8]|10[0-7])[;m]"


class Tmux:
    def __init__(self, gate, folder):
        self.gate, self.argv = gate, [shutil.which("tmux"), "-u", "-f", "/dev/null", "-S", f"{folder}/socket"]

    def __call__(self, *arguments):
        settings = {"cwd": self.gate.project, "env": self.gate.env, "encoding": "utf-8"}
        return subprocess.check_output([*self.argv, *arguments], **settings)

    def start(self, line):
        self("new-session", "-d", "-x", "80", "-y", "24", f'{line}; echo "exit $?"; read -r _')

    def see(self, text, *keys):
        """The screen, with its colours, once the keys have brought the text onto it."""
        self("send-keys", *keys)
        wait_for(lambda: text in self("capture-pane", "-p"), text)
        return self("capture-pane", "-p", "-e")


@pytest.fixture
def tmux(gate):
    with tempfile.TemporaryDirectory() as folder:  # A socket's path must be short.
        terminal = Tmux(gate, folder)
        yield terminal
        terminal("kill-server")


def test_in_a_pipe_a_bare_gate_gives_help_and_the_board_is_the_status_table(gate):
    gate.once("false")
    assert gate(code=0).stdout == gate("--help").stdout
    assert re.match(r"CHECK +STATE.*\nc +failing", gate("board", code=1).stdout)


@pytest.mark.peer
def test_a_bare_gate_opens_the_board_where_hostile_text_does_nothing(gate, tmux):
    scenes.with_patch(gate)
    tmux.start("gate")
    assert re.search(COLOUR, tmux.see("patch-waiting"))
    tmux.see("[bold red]loud[/] [/nope]", "l")
    tmux.see("STREAK", "q")
    tmux.see("<U+001B>]0;owned<U+0007>[bold red]", "d")
    assert "owned" not in tmux("display-message", "-p", "#{pane_title}")
    tmux.see("Apply verified patch 1", "a")
    tmux.see("Applied patch 1", "y")
    tmux.see("exit 0", "q")
    assert tmux("display-message", "-p", "#{alternate_on} #{cursor_flag}") == "0 1\n"
    assert scenes.app_text(gate) == scenes.HOSTILE_FILE


@pytest.mark.peer
def test_a_search_that_arrives_all_at_once_presses_no_other_key(gate, tmux):
    gate.once("true", name="api")
    gate.once("true", name="tests")
    tmux.start("gate")
    tmux.see("▸ api")
    tmux.see("▸ tests", "/tests")
    assert [each["state"] for each in gate.json("status")] == ["healthy", "healthy"]


@pytest.mark.peer
def test_a_board_that_was_stopped_and_continued_closes_and_leaves_the_terminal_as_it_was(gate, tmux):
    gate.once("true", name="api")
    tmux.start("gate; stty -a")
    tmux.see("▸ api")
    (board,) = psutil.Process(int(tmux("display-message", "-p", "#{pane_pid}"))).children()
    board.send_signal(signal.SIGSTOP)
    wait_for(lambda: board.status() == psutil.STATUS_STOPPED)
    with open(board.terminal(), "w") as terminal:
        terminal.write("\x1b[2J")  # Once the board is drawn again, it reads keys again.
    wait_for(lambda: "api" not in tmux("capture-pane", "-p"))
    board.send_signal(signal.SIGCONT)
    tmux.see("▸ api")
    assert " icanon" in tmux.see("exit 0", "q")


@pytest.mark.peer
def test_no_color_is_obeyed(gate, tmux):
    scenes.with_patch(gate)
    tmux.start("export NO_COLOR=1; gate; gate status; gate diff")
    screens = [tmux.see("▸ c"), tmux.see("+fixed", "d"), tmux.see("STREAK", "q"), tmux.see("exit 0", "q")]
    assert not re.search(COLOUR, "".join(screens))


@pytest.mark.peer
def test_tables_fit_80_columns_and_cut_no_sentence(gate, tmux):
    gate.new("30m", "false", name="a-name-that-is-thirty-wide-too")
    wait_for(lambda: gate.json("history"))
    tmux.start("gate status; gate history")
    assert "agent." in tmux.see("exit 0")
    assert max(len(line.rstrip()) for line in tmux("capture-pane", "-p", "-J").splitlines()) <= 80


@pytest.mark.peer
def test_run_shows_its_progress_and_then_a_countdown_that_leaves_no_trace(gate, tmux):
    tmux.start("trap : INT; gate run --name c --agent none 1h -- 'until test -e go; do sleep 0.1; done'")
    tmux.see("c: probing (")
    gate.write("go")
    tmux.see("next tick in 59m")
    screen = tmux.see("exit 0", "C-c")
    assert ("passed" in screen, "probing" in screen, "next tick" in screen) == (True, False, False)


@pytest.mark.peer
def test_apply_shows_that_it_verifies_again_and_ctrl_c_stops_that(gate, tmux):
    scenes.with_slow_apply(gate)
    tmux.start("trap : INT; gate apply")
    tmux.see("c: verifying the patch again")
    assert gate.status()["doing"] == "verifying the patch again"  # As the board and the page show it.
    assert "Your checkout is as it was" in tmux.see("exit 1", "C-c")
    assert (scenes.app_text(gate), scenes.patch_state(gate)) == ("broken\n", "verified")
    assert not gate.status()["doing"]


@pytest.mark.peer
@pytest.mark.parametrize("command", ["doctor", "tick"])
def test_doctor_and_tick_show_their_progress(gate, tmux, command):
    gate.write("checks.d/c.yaml", "name: c\nevery: 1h\nagent: none\nprobe: until test -e go; do sleep 0.1; done\n")
    gate("add", "--no-daemon", code=0)
    tmux.start(f"gate {command}")
    tmux.see(f"{command}: probing")
    gate.write("go")
    assert f"{command}: probing" not in tmux.see("exit ")
