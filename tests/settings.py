"""The product's settings, cut off from the developer's data, keys, keychain and agents."""

import atexit
import os
import shutil
import tempfile

from dispatcher.environment import Environment

# No test reads these two from the environment by accident: they are opted into.
SERVICES = {"DATABASE_URL", "REDIS_URL"}
for variable in {name.upper() for name in Environment.model_fields} - SERVICES:
    os.environ.pop(variable, None)
os.environ.pop("JULES_WATCH_INTERVAL_SECONDS", None)

folder = tempfile.mkdtemp(prefix="dispatcher-tests-")
atexit.register(shutil.rmtree, folder, ignore_errors=True)
os.environ.update(
    DISPATCHER_DATA_DIR=folder,
    PYTHON_KEYRING_BACKEND="keyring.backends.fail.Keyring",
    NO_PROXY="127.0.0.1,localhost",
    no_proxy="127.0.0.1,localhost",
    # No connection can be made to port 0. Fixtures point these at a simulator.
    JULES_API_URL="http://127.0.0.1:0",
    GITHUB_API_URL="http://127.0.0.1:0",
    CURSOR_API_URL="http://127.0.0.1:0",
)

from dispatcher.settings import *  # noqa: E402, F403
from dispatcher.settings import DATA_DIR, DATABASES  # noqa: E402

# A file, not memory: tests race real threads against SQLite's real locks.
DATABASES["default"]["TEST"] = {
    "NAME": f"test_dispatcher_{os.getpid()}"
    if os.environ.get("DATABASE_URL")
    else str(DATA_DIR / "test.sqlite3")
}

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
RETRY_CALLS = False
REDIS_URL = ""
CELERY_BROKER_URL = "memory://localhost/"
CELERY_TASK_ALWAYS_EAGER = True
CELERY_TASK_EAGER_PROPAGATES = True
