"""A check's options on the command line, made from their one definition."""

from collections.abc import Mapping
from typing import Any

import click

from gate import GateError
from gate.checks.fields import BadOption, options_of
from gate.checks.options import Check
from gate.checks.values import FLAG, Raw

Given = Mapping[str, Raw]  # The options of a check that were typed, by their keys in a check file.

POSITIONAL = {"probe": "COMMAND", "every": "SCHEDULE"}


class CheckCommand(click.Command):
    """Takes every option of a check, and passes them on as `given`. What follows `--` is the probe, unparsed."""

    def __init__(self, *arguments: Any, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self.params += [_option(key) for key in options_of(Check) if key not in POSITIONAL]

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        cut = args.index("--") if "--" in args else len(args)
        try:
            rest = super().parse_args(ctx, args[:cut])
        except click.NoSuchOption as error:
            if cut == len(args) and not error.possibilities:
                ctx.fail(f"{error.message} If it belongs to the command to watch, put -- before that command.")
            raise
        if args[cut:] == ["--"] and not ctx.resilient_parsing:
            ctx.fail("Give the command to watch after --.")
        typed = {key: ctx.params.pop(f"check_{key}", None) for key in options_of(Check)}
        typed["probe"] = tuple(args[cut + 1 :])
        ctx.params["given"] = {key: _raw(value) for key, value in typed.items() if value not in (None, (), False)}
        return rest

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BadOption as error:
            typed_as = next((each.opts[0] for each in self.params if each.name == error.key), flag(error.key))
            raise GateError(f"{typed_as}: {error.problem}") from None

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [self.options_metavar or ""]


def flag(key: str) -> str:
    return POSITIONAL.get(key) or f"--{key.replace('_', '-')}"


def with_schedule(verb: str, words: tuple[str, ...], given: Given) -> Given:
    """The options of `new` and `run`. A schedule of several words needs no quotes."""
    if "probe" not in given or not words:
        missing = "the schedule is missing" if "probe" in given else "give the command to watch after --"
        raise GateError(f"{missing}, as in `gate {verb} 30m -- npm test`.")
    return {**given, "every": " ".join(words)}


def name_unless_command(verb: str, words: tuple[str, ...], given: Given) -> str | None:
    """The check that `once` or `precheck` was given by name, if it was."""
    if len(words) > 1 or (words and "probe" in given):
        raise GateError(f"give a check's name, or a command after --, as in `gate {verb} -- npm test`.")
    return words[0] if words else None


def _option(key: str) -> click.Option:
    about = options_of(Check)[key]
    names, meaning = [flag(key), f"check_{key}"], about.help
    if about.value is FLAG:
        return click.Option(names, is_flag=True, help=meaning)
    if about.default:
        meaning += f"  [default: {about.default}]"
    if about.repeats:
        meaning += "  [repeatable]"
    return click.Option(names, metavar=about.value.metavar, multiple=about.repeats, help=meaning)


def _raw(value: object) -> Raw:
    if isinstance(value, tuple):
        return list(value)
    return "true" if value is True else str(value)
