"""The apostrophe that keeps a spreadsheet from running a cell as a formula."""

import re

# Text that already looks guarded is guarded again, so that `unguard` always undoes `guard`.
_ACTIVE = re.compile(r"'*\s*[-=+@<>\uff0d\uff1d\uff0b\uff20]")


def guard(cell: str) -> str:
    return f"'{cell}" if _ACTIVE.match(cell) else cell


def unguard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _ACTIVE.match(cell) else cell
