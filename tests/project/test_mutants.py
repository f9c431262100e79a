"""tests/mutate is run by hand, so this keeps its list in step with the source and the tests."""

import re

import pytest

from harness import CHECKOUT
from mutants import MUTANTS

pytestmark = pytest.mark.once


def test_each_mutant_changes_one_place_and_names_tests_that_exist():
    for mutant in MUTANTS:
        for file, old, _ in mutant.edits:
            assert (CHECKOUT / "src" / file).read_text().count(old) == 1, mutant.name
        for test in mutant.tests:
            file, name = re.match(r"(.*)::(\w+)", test).groups()
            assert f"def {name}(" in (CHECKOUT / "tests" / file).read_text(), mutant.name
