import base64
import random
import re
import string
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest

from gate import GateError
from gate.redact import PLACEHOLDER, Redactor, stream
from gate.redact.clean import plain
from tests.redact import cases

PRINTABLE = string.ascii_letters + string.digits + string.punctuation + " éß日"
ODD = "\0\r\x1b\x85\u2028é日👩 ="
TEXTS = [case.text for name in ("secrets", "innocent") for case in cases.generate(name, 0)]


def draw(shape, seed=0):
    return cases.fill(random.Random(seed), shape)


def log(dice):
    """Scraps of the cases, cut anywhere and joined with no regard for sense."""
    scraps = []
    for text in dice.choices(TEXTS, k=dice.randrange(7)):
        start = dice.choice([0, dice.randrange(len(text))])
        scraps += [text[start : start + dice.choice([3, 12, 40, 1000])], dice.choice(["", "", *ODD])]
    return "".join(scraps)


def drawn_value(dice):
    return cases.fill(dice, dice.choice(["{a:32}", "{x:40}", "{b:64}", "pw", "awkward"]))


def typed_value(dice):
    return f"q{''.join(dice.choices(PRINTABLE, k=dice.randint(9, 40)))}7"


def in_pieces(text, cuts, *, pausing):
    edges = sorted({0, len(text), *(cut % len(text) for cut in cuts)})
    for start, end in pairwise(edges):
        yield text[start:end]
        if pausing:
            yield ""


def test_the_result_is_plain_keeps_its_lines_and_is_not_changed_by_redacting_it_again():
    for text in (log(random.Random(seed)) for seed in range(200)):
        redactor = Redactor()
        once = redactor(text)

        assert plain(once) == once
        assert once.count("\n") == text.count("\n")
        assert redactor(once) == Redactor()(once) == once


def test_a_known_value_never_survives_wherever_a_stream_is_cut():
    for dice in map(random.Random, range(100)):
        value, before = dice.choice([typed_value, drawn_value])(dice), log(dice)
        text = f"{before} {value}{log(dice)}"
        cuts = [*dice.sample(range(5000), dice.randrange(30)), len(before) + len(value) // 2]
        pieces = in_pieces(text, cuts, pausing=dice.random() < 0.5)

        output = "".join(stream.redacted(pieces, Redactor(value)))

        assert value not in output
        assert output.count("\n") == text.count("\n")


@pytest.mark.parametrize("form", ["url", "json", "repr", "html", "shell", "hex", "buffer", "cut", "wrapped"])
def test_a_known_value_is_found_in_its_other_forms(form):
    for value in (drawn_value(random.Random(seed)) for seed in range(25)):
        shown = cases.FORMS[form](value)

        output = Redactor(value)(f"got ({shown}) back")

        assert not any(run in output for run in cases.windows(shown) if " " * 2 not in run)
        assert output.startswith("got (")
        assert output.endswith(") back")


@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode])
def test_a_known_value_is_found_in_base64_at_any_alignment(encode):
    for dice in map(random.Random, range(100)):
        value, before, after = drawn_value(dice), dice.randbytes(dice.randrange(6)), dice.randbytes(dice.randrange(6))
        shown = encode(before + value.encode() + after).decode()
        middle = shown[len(before) * 4 // 3 + 2 : (len(before) + len(value)) * 4 // 3]

        # The label says that this is public, so only knowing the value can find it.
        output = Redactor(value)(f"sha256 {shown}")

        assert not any(run in output for run in cases.windows(middle))


@pytest.mark.parametrize("cut", range(1, 12))
def test_a_short_known_value_is_found_wherever_a_line_wraps_it(cut):
    value = "Marble-7kq2!"

    output = Redactor(value)(f"│ said {value[:cut]} │\n│ {value[cut:]} twice │")

    assert output == "│ said [redacted:secret-1] │\n│ [redacted:secret-1] twice │"


@pytest.mark.parametrize("batch", [1, 400])
def test_a_key_block_is_found_wherever_a_batch_ends(batch, monkeypatch):
    monkeypatch.setattr(stream, "_BATCH", batch)
    template = "-----BEGIN PRIV·ATE KEY-----\n«der|lines»\n-----END PRIV·ATE KEY-----\n"
    filler = "an ordinary line\n"
    for length in range(470, 500):
        block = cases.build(random.Random(length), template).text
        text = filler * 3 + block + filler * length

        output = "".join(stream.redacted(in_pieces(text, range(0, len(text), 97), pausing=False), Redactor()))

        assert re.sub(PLACEHOLDER, "", output) == re.sub(r"(?m)^[\w+/=]+$", "", text)


def test_a_line_past_the_limit_is_refused_and_not_cut(monkeypatch):
    monkeypatch.setattr(stream, "_LONGEST_LINE", 100)

    with pytest.raises(GateError, match="longer than"):
        list(stream.redacted(["x" * 60] * 2, Redactor()))


def test_one_secret_keeps_one_placeholder_across_calls_and_forms():
    old, new = draw("{l:24}", 1), draw("{l:24}", 2)
    redact = Redactor(old, new)

    assert redact(f"expected {old}, got {new}") == "expected [redacted:secret-1], got [redacted:secret-2]"
    assert redact(f"{new.encode().hex()} token={old}") == "[redacted:secret-2] token=[redacted:secret-1]"


def test_a_value_that_is_nearly_a_known_one_does_not_read_as_equal_to_it():
    value = draw("{l:23}") + "f"

    output = Redactor(value)(f"{value} != {value[:-1]}\nLeft has a field")

    assert output == "[redacted:secret-1] != [redacted:secret-2]\nLeft has a field"


def test_a_new_secret_does_not_take_a_placeholder_that_is_already_in_the_text():
    output = Redactor()(f"password=[redacted:password-1] password={draw('simple')}")

    assert output == "password=[redacted:password-1] password=[redacted:password-2]"


def test_a_secret_seen_on_the_command_line_is_found_later_with_nothing_to_mark_it():
    value, redact = draw("{x:32}"), Redactor()
    redact(f"deploy --token {value}")

    assert redact(f"{value} was refused") == "[redacted:token-1] was refused"


@pytest.mark.parametrize("hidden_by", ["\x1b[31m", "\u200b", "\x00", "\x1b]8;;\x07"])
def test_what_a_terminal_would_not_show_cannot_hide_a_token(hidden_by):
    token = draw("gh·p_{a:36}")

    assert Redactor()(token[:2] + hidden_by + token[2:]) == "[redacted:token-1]"


def test_only_the_password_of_a_known_url_is_hidden():
    password = draw("simple")
    redact = Redactor(f"postgres://app:{password}@db.internal/orders")

    assert redact(f"db.internal/orders refused {password}") == "db.internal/orders refused [redacted:secret-1]"


@pytest.mark.parametrize("value", ["", "1", "postgres", "dev-key-for-production-only", "star"])
def test_a_weak_known_value_does_not_take_ordinary_words_with_it(value):
    text = "1 postgres server started for production"

    assert Redactor(value)(text) == text


def test_threads_agree_on_placeholders():
    values = [draw("{a:20}", seed) for seed in range(50)]
    redact = Redactor()

    with ThreadPoolExecutor(8) as pool:
        outputs = list(pool.map(lambda value: redact(f"password={value}"), values * 4))

    assert outputs == outputs[:50] * 4
    assert len(set(outputs)) == 50


def test_innocent_text_compiles_few_patterns_and_imports_nothing_heavy():
    program = (
        "import sys; from gate.redact import Redactor, text; import gate.workspace.secret_values;"
        "Redactor()('npm test\\n12 passed in 0.3s');"
        "print(text.regex.cache_info().currsize, 'dotenv' in sys.modules)"
    )

    compiled, imported = subprocess.check_output([sys.executable, "-c", program], text=True).split()

    assert int(compiled) <= 3
    assert imported == "False"
