import re

from tests.processes import ROOT


def example(language):
    """The operations page's one block in that language, so that tests run what readers copy."""
    page = (ROOT / "docs" / "operations.md").read_text(encoding="utf-8")
    [block] = re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL)
    return block
