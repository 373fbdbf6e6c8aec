import re

from tests.support.commands import ROOT
from tests.support.generate import CRD_DIRECTORIES, generated


def test_generated_files_are_current():
    for path, content in generated().items():
        assert path.read_text() == content, "run `make generate`"


def test_no_crd_outlives_its_definition():
    files = {path for place in CRD_DIRECTORIES for path in place.iterdir()}
    assert files - generated().keys() == set()


def test_each_difference_names_a_test_that_exists():
    named = re.findall(r"`(test_\w+)`", (ROOT / "docs/differences.md").read_text())
    sources = "".join(path.read_text() for path in (ROOT / "tests/differences").glob("*.py"))
    assert named
    assert [name for name in named if f"def {name}(" not in sources] == []
