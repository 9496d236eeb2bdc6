"""A program that was written against a release keeps working."""

import pytest

from interface import UNRELEASED, as_text, offered, parse, released
from releases import VERSIONS, Release


@pytest.fixture(scope="module")
def today(lasting_account):
    return offered(Release(VERSIONS[-1], lasting_account(is_node=True)))


def test_nothing_that_was_released_is_gone_or_has_another_type(today):
    gone = released() - today
    assert released() and not gone, f"Keep these:\n{as_text(gone)}"


def test_all_that_is_new_is_listed(today):
    new, listed = today - released(), parse(UNRELEASED.read_text())
    assert not new - listed, f"Once released, these stay. If they are meant, add to {UNRELEASED.name}:\n" \
                             f"{as_text(new - listed)}"
    assert not listed - new, f"Take out of {UNRELEASED.name}:\n{as_text(listed - new)}"
