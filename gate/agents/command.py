"""Any shell line as the agent. gate reads what it can: a result in Claude Code's JSON, or the last words."""

import re
import shlex
from dataclasses import replace

from gate.agents.adapter import Env, Invocation
from gate.agents.claude import Claude
from gate.agents.environment import ordinary
from gate.agents.record import Choice, Job, Launch, Reply
from gate.agents.unavailable import Unavailable
from gate.checks.options import shell
from gate.evidence.fence import without_inner_mentions
from gate.redact.clean import plain
from gate.system.document import Node, parse
from gate.system.process import Finished

# A key that is passed in without its endpoint would send the prompt to the wrong provider.
SETTINGS = "ANTHROPIC_* OPENAI_* GEMINI_* OLLAMA_* AIDER_* LITELLM_* GOOGLE_*_URL CLAUDE_CONFIG_DIR CODEX_HOME"
SETTINGS += " CLAUDE_CODE_USE_*"
# A warning must not come before a reviewer's verdict, so its standard error is held back until it has ended.
VERDICT_FIRST = 'exec 3>&1; said=$({} 2>&1 >&3 3>&-); code=$?; [ $code = 0 ] || echo "$said"; exit $code'
NOT_STARTED = r"(?i)not found|no such file|permission denied"
AIDER_BILL = r"(?m)^Tokens: .* sent, .* received\.(?:\sCost: \S+ message,\s+\$(\d{1,6}\.\d+)\s+session)?"


def settings(env: Env) -> Env:
    """Custom headers are left out: they carry tokens, under a name that does not say so."""
    return {name: value for name, value in ordinary(env, also=SETTINGS).items() if not name.endswith("HEADERS")}


def invoke(choice: Choice, launch: Launch) -> Invocation:
    line = VERDICT_FIRST.format(shlex.join(shell(choice.command))) if launch.job is Job.REVIEW else choice.command
    if "gemini" in choice.command:
        launch = launch._replace(prompt=without_inner_mentions(launch.prompt))
    return Invocation(shell(line), {}, Command(choice, launch))


class Command(Claude):
    has_result = False

    def reply(self, ran: Finished | None) -> Reply:
        # A line that ends on a provider's refusal may have paid for a whole run first, without a word.
        return replace(super().reply(ran), unmetered=self.cost is None)

    def take(self, event: Node) -> None:
        marks = ("total_cost_usd", "is_error", "permission_denials")
        if event["type"].text == "result" or any(key in event.table for key in marks):
            self.has_result = True
            self.take_result(event)
        else:
            super().take(event)

    def close(self, ran: Finished) -> None:
        text = plain(ran.output).strip()
        if not self.has_result and (start := re.search(r"(?m)^[\[{]", text)):
            whole = parse(text[start.start() :])  # Indented, or a list of events.
            for event in whole if isinstance(whole.value, list) else [whole]:
                self.take(event)
        if not self.has_result:
            self.summary = text
            if bills := re.findall(AIDER_BILL, text):
                self.turns = len(bills)
                self.cost = float(bills[-1]) if bills[-1] else None
        if self.spent and not self.error:  # The provider can turn it away partway through.
            self.note_refusal(self.summary)
        if ran.code in (126, 127) and text.count("\n") < 3 and re.search(NOT_STARTED, text):
            self.unavailable = Unavailable.SETUP

    def fallback(self, said: str) -> Unavailable | None:
        return None  # A script that fails in silence may well have paid for something first.
