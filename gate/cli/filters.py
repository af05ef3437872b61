"""`gate explain` and `gate redact`: what a tick would make of a log."""

import codecs
import json
import os
import select
import sys
from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path

import click

from gate import GateError
from gate.checks.options import RULE
from gate.cli import example
from gate.evidence.examine import examine
from gate.evidence.excerpt import excerpt_of
from gate.evidence.record import Evidence, Kind
from gate.evidence.window import Window
from gate.redact import Redactor
from gate.redact.clean import plain
from gate.redact.stream import redacted
from gate.workspace.secret_values import known_secrets

_CHUNK_BYTES = 1 << 20
_PAUSE_SECONDS = 0.2
_RESPONSE = {
    Kind.DEFECT: "once confirmed, wakes an agent to repair it",
    Kind.UNKNOWN: "once confirmed, wakes an agent to repair or diagnose it",
    Kind.SERVICE: "once confirmed, wakes an agent to diagnose it",
    Kind.ENVIRONMENT: "wakes no agent, unless an experiment shows that the code is at fault",
}
_PASS = {"kind": None, "rule": None, "line": "", "reason": "The probe exited with 0.", "fingerprint": None}


@click.command(epilog=example('gate explain --command "npm test" --exit 1 failure.log'))
@click.option("--command", default="", metavar="TEXT", help="The probe that wrote the log.")
@click.option("--exit", "exit_code", type=int, default=1, metavar="N", help="Its exit status. [default: 1]")
@click.option("--timed-out", is_flag=True, help="It was stopped at its time limit.")
@click.option(
    "--project",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    help="The folder that it ran in, to tell the project's own modules from its dependencies.",
)
@click.option("--rule", "rules", multiple=True, metavar="KIND:REGEX", help="A check's own rule. Repeatable.")
@click.option(
    "--max-bytes", type=click.IntRange(min=1), default=4000, metavar="N", help="The excerpt's limit. [default: 4000]"
)
@click.option("--json", "as_json", is_flag=True, help="Print one line of JSON for each file.")
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
def explain(
    *,
    command: str,
    exit_code: int,
    timed_out: bool,
    project: Path | None,
    rules: tuple[str, ...],
    max_bytes: int,
    as_json: bool,
    files: tuple[str, ...],
) -> None:
    """Classify saved logs as a tick would, and print their excerpts.

    Nothing is run. A FILE of - is standard input.
    """
    own_rules = [RULE.read(rule) for rule in rules]
    known = known_secrets(project or Path.cwd())
    for file in files:
        redact = Redactor(*known)
        text = redact(_read_log(file))
        if exit_code == 0 and not timed_out:
            excerpt = excerpt_of(text, max_bytes)
            fields: dict[str, object] = {**_PASS, "failures": [], "excerpt": excerpt, "refused": False}
            summary = "passed: the probe exited with 0"
        else:
            evidence = examine(
                text,
                command=redact(command),
                exit_code=exit_code,
                timed_out=timed_out,
                project=project,
                rules=own_rules,
                max_bytes=max_bytes,
            )
            excerpt, fields, summary = evidence.excerpt, asdict(evidence), _summary(evidence)
        click.echo(json.dumps({"file": file, **fields}) if as_json else f"{plain(file)}: {summary}\n\n{excerpt}")


def _read_log(file: str) -> str:
    window = Window()
    try:
        with click.open_file(file, "rb") as stream:
            for chunk in iter(partial(stream.read, _CHUNK_BYTES), b""):
                window.feed(chunk)
    except OSError as error:
        raise GateError(f"Cannot read {plain(file)}: {error.strerror}. Name a saved log file.") from error
    return window.text()


def _summary(evidence: Evidence) -> str:
    response = "sends a notice, and by default wakes no agent" if evidence.refused else _RESPONSE[evidence.kind]
    rows = {
        "reason": evidence.reason,
        "rule": plain(evidence.rule),
        "line": evidence.line,
        "failures": "; ".join(evidence.failures[:3]) + ("; ..." if evidence.failures[3:] else ""),
        "fingerprint": evidence.fingerprint,
    }
    return "\n".join([f"{evidence.kind} ({response})", *(f"  {k:<12} {text}" for k, text in rows.items() if text)])


@click.command(epilog=example("npm test 2>&1 | gate redact > failure.log"))
def redact() -> None:
    """Copy standard input to standard output, without secrets and customer data.

    The secret values of this shell's variables and of the project's .env files are also found where
    nothing marks them. Colour and progress bars are dropped.
    """
    known = known_secrets(Path.cwd())
    for text in redacted(_read_as_it_comes(sys.stdin.fileno()), Redactor(*known)):
        sys.stdout.buffer.write(text.encode())
        sys.stdout.buffer.flush()


def _read_as_it_comes(descriptor: int) -> Iterator[str]:
    """An empty chunk marks each pause, so that `tail -f` works through it."""
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    while data := os.read(descriptor, 1 << 18):
        if text := decoder.decode(data):
            yield text
        if not select.select([descriptor], [], [], _PAUSE_SECONDS)[0]:
            yield ""
    if text := decoder.decode(b"", final=True):
        yield text
