import random

import pytest

from gate.redact import Redactor
from gate.redact.variables import is_secret
from tests.redact import cases


@pytest.mark.parametrize("name", ["secrets", "innocent"])
def test_the_secrets_go_and_all_other_words_stay(name):
    wrong = {}
    for template in cases.templates(name):
        case = cases.build(random.Random(template), template)
        output = Redactor(*(value for key, value in case.env.items() if is_secret(key, value)))(case.text)
        if case.leaks(output) or case.losses(output):
            wrong[template] = output
    assert wrong == {}


def test_the_cases_fail_a_filter_that_does_nothing_or_too_much():
    for case in cases.generate("secrets", 0):
        assert case.leaks(case.text), case.template
    assert all(case.losses("") for case in cases.generate("innocent", 0))
