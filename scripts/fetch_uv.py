"""Install uv into a folder with a Python that has no pip, as Debian's and Ubuntu's do not.

pip can run straight from its wheel, and it knows which build of uv this machine needs.
"""

import hashlib
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path
from urllib.request import urlopen

lock = tomllib.loads((Path(__file__).parent.parent / "uv.lock").read_text(encoding="utf-8"))
(wheel,) = next(package["wheels"] for package in lock["package"] if package["name"] == "pip")

with urlopen(wheel["url"], timeout=60) as response:
    content = response.read()
if f"sha256:{hashlib.sha256(content).hexdigest()}" != wheel["hash"]:
    sys.exit("The downloaded pip does not match uv.lock.")

with tempfile.TemporaryDirectory() as folder:
    pip = Path(folder, "pip.whl")
    pip.write_bytes(content)
    command = [sys.executable, pip / "pip", "install", "--quiet", "--target", sys.argv[1], "uv"]
    sys.exit(subprocess.call(command))
