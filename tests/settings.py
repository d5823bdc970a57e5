"""The product's settings, cut off from the developer's data, keys, keychain and agents."""

import atexit
import os
import shutil
import tempfile

from dispatcher.environment import isolate

folder = tempfile.mkdtemp(prefix="dispatcher-tests-")
atexit.register(shutil.rmtree, folder, ignore_errors=True)
isolate(folder, keep={"DATABASE_URL", "REDIS_URL"})

from dispatcher.settings import *  # noqa: E402, F403
from dispatcher.settings import DATA_DIR, DATABASES  # noqa: E402

# A file, not memory: tests race real threads against SQLite's real locks.
DATABASES["default"]["TEST"] = {
    "NAME": f"test_dispatcher_{os.getpid()}"
    if os.environ.get("DATABASE_URL")
    else str(DATA_DIR / "test.sqlite3")
}
# A test runs inside one transaction, which sits idle while it waits for something else.
if DATABASES["default"]["OPTIONS"].pop("options", None):
    DATABASES["default"]["OPTIONS"]["options"] = "-c jit=off"
if os.environ.get("DATABASE_URL"):
    # PostgreSQL will not drop the test database while an idle thread is connected to it.
    DATABASES["default"]["CONN_MAX_AGE"] = 0
else:
    # No test cuts the power, so none need wait for the disk.
    DATABASES["default"]["OPTIONS"]["init_command"] += "; PRAGMA synchronous=OFF"

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
RETRY_CALLS = False
REDIS_URL = ""
CELERY_BROKER_URL = "memory://localhost/"
CELERY_TASK_ALWAYS_EAGER = True
CELERY_TASK_EAGER_PROPAGATES = True
