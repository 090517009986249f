"""Every C scenario, in each of its ways and under each of its profiles."""

import pytest

from tests.preload.driver import NATIVE, all_cases


@pytest.mark.parametrize("case", all_cases(), ids=str)
def test_scenario(case):
    NATIVE.check(case)
