"""Which snippets a request gets, as the user types on."""

from dataclasses import replace

import pytest

from caveat.core.pipelines.windows import Windows
from caveat.core.prompt.layouts import ANCHORED, LAYOUTS, PROJECT
from caveat.core.requests import Request, Scope
from caveat.core.syntax.languages import named

FILES = {
    "/p/invoices.py": "def export_invoices(ledger, writer):\n    writer.write_rows(ledger.open_invoices())\n",
    "/p/mail.py": "def send_reminder(customer, mailbox):\n    mailbox.deliver_later(customer.address)\n",
}
FIRST = "def export_credits(ledger, writer):\n    "
SECOND = FIRST + "pass\n\n\ndef send_thanks(customer, mailbox):\n    "


class Cache:
    """Stands in for the model: it has read the windows that it is given."""

    def __init__(self):
        self.read = []

    def unread(self, window):
        known = any(other.snippets == window.snippets for other in self.read)
        return 5 if known else 400 + 300 * len(window.snippets)


def request(text, files=FILES, **more):
    scope = Scope("/p/app.py", "/p", documents=tuple(files.items()))
    return Request(text, len(text), named("python"), **{"interactive": True, "scope": scope} | more)


@pytest.fixture
def at():
    windows, cache = Windows(), Cache()

    def at(request, layout=PROJECT):
        return windows.at(request, LAYOUTS[layout], cache)

    at.pause = lambda request, editing=True: cache.read.extend(
        windows.to_read_ahead(request, LAYOUTS[PROJECT], cache, editing)
    )
    return at


def test_typing_on_only_adds_to_the_prompt(at):
    text = "".join(f"constant_{n} = {n}\n" for n in range(105)) + FIRST
    first = at(request(text))
    for n in range(20):
        text += f"customer.mailbox({n})\n    "
        window = at(request(text))
        assert window.snippets == first.snippets
        assert window.before.startswith(first.before)
    assert at(request(text + "customer.mailbox(0)\n    " * 9)).snippets != first.snippets


def test_the_first_suggestion_has_snippets_and_typing_gets_newer_ones_after_a_pause(at):
    at.pause(request(FIRST, automatic=True), editing=False)
    old = at(request(FIRST, automatic=True)).snippets
    assert old[-1].path == "invoices.py"
    assert at(request(SECOND, automatic=True)).snippets == old
    at.pause(request(SECOND, automatic=True))
    assert at(request(SECOND, automatic=True)).snippets[-1].path == "mail.py"


def test_a_completion_that_is_asked_for_gets_the_best_snippets_at_once(at):
    at(request(FIRST))
    assert at(request(SECOND)).snippets[-1].path == "mail.py"


def test_snippets_that_the_settings_no_longer_allow_are_dropped_at_once(at):
    at.pause(typing := request(FIRST, automatic=True))
    assert at(typing).snippets
    assert at(replace(typing, scope=Scope("/p/app.py", "/p", exclude=("invoices.py",)))).snippets == ()


def test_the_old_layout_has_no_snippets_and_no_vote(at):
    window = at(request(FIRST), ANCHORED)
    assert (window.before, window.snippets, window.sources) == (FIRST, (), None)
