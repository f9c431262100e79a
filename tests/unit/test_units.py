"""Runs meson's tests, the cmocka units among them, under whatever wraps wsfs."""

import json

import pytest

from harness import BUILD, ROOT
from harness.environment import WRAPPER

pytestmark = pytest.mark.valgrind

UNITS = json.loads((BUILD / "meson-info/intro-tests.json").read_text())


@pytest.mark.parametrize("unit", UNITS, ids=[unit["name"] for unit in UNITS])
def test_unit(unit):
    ROOT.run(*WRAPPER, *unit["cmd"], env=unit["env"], cwd=unit["workdir"] or BUILD)
