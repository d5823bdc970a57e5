"""Django and Celery settings, derived from the environment and the data folder."""

from datetime import timedelta
from pathlib import Path
from typing import Any

import dj_database_url
import django_stubs_ext
from csp.constants import NONE, SELF
from django.utils.crypto import salted_hmac

from backlog import limits
from backlog.agents.registry import PROFILES, RUNNER_PROFILES
from dispatcher.data_folder import DataFolder, board_address
from dispatcher.environment import base_url, read_environment

django_stubs_ext.monkeypatch()

env = read_environment()
data_folder = DataFolder(env.dispatcher_data_dir)

# The product

DATA_DIR = data_folder.path
DEMO: bool = False
PUBLIC_URL_GIVEN = env.dispatcher_url is not None
PUBLIC_URL = board_address(env)

POLL_SECONDS = env.dispatcher_poll_seconds
IDLE_POLL_SECONDS = env.dispatcher_idle_poll_seconds or env.jules_watch_interval_seconds
UNREACHABLE_SECONDS = env.dispatcher_unreachable_seconds
UNCONFIRMED_SECONDS = env.dispatcher_unconfirmed_seconds
MAX_RUNTIME_SECONDS = env.dispatcher_max_runtime_seconds

API_KEYS = {
    "jules": env.jules_api_key,
    "github": env.github_token,
    "cursor": env.cursor_api_key,
    "gitea": env.gitea_token,
}
FORGE = "gitea" if env.gitea_url else "github"
FORGE_URL = env.forge_url
FORGE_WEBHOOK_SECRET = env.dispatcher_webhook_secret
API_URLS = {
    "jules": base_url(env.jules_api_url),
    "github": base_url(env.github_api_url),
    "cursor": base_url(env.cursor_api_url),
    "gitea": f"{FORGE_URL}/api/v1" if env.gitea_url else "",
}
RETRY_CALLS = not env.jules_disable_retry
WEBHOOK_URL = str(env.jules_watch_webhook_url or "")
REDIS_URL = str(env.redis_url or "")

ENCRYPTION_KEY_GIVEN = bool(env.dispatcher_encryption_key)
ENCRYPTION_KEY = env.dispatcher_encryption_key or data_folder.secret("encryption.key")

# Django

DEBUG = False
SECRET_KEY = env.dispatcher_secret_key or data_folder.secret("secret.key")
ROOT_URLCONF = "dispatcher.urls"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TIME_ZONE = env.dispatcher_time_zone
USE_I18N = False
DATA_UPLOAD_MAX_MEMORY_SIZE = limits.REQUEST_BYTES

INSTALLED_APPS = [
    "dispatcher",
    "backlog",
    "allauth",
    "allauth.account",
    "allauth.socialaccount",
    "allauth.socialaccount.providers.openid_connect",
    "axes",
    "django_htmx",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
]

MIDDLEWARE = [
    "csp.middleware.CSPMiddleware",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "backlog.web.sign_in_middleware.SignInMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "backlog.web.repeats.RepeatMiddleware",
    "backlog.web.errors.RefusalMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "axes.middleware.AxesMiddleware",
]

# The wheel carries templates/ and static/ inside this package; a checkout has them beside it.
package = Path(__file__).resolve().parent
assets = package if (package / "templates").is_dir() else package.parent

TEMPLATES: list[dict[str, Any]] = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [assets / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": ["backlog.templatetags.forms"],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "backlog.web.context.page",
            ],
        },
    },
]

# Drawn cards, keyed by their contents, so each process can keep its own and none goes stale.
LOCAL_MEMORY = "django.core.cache.backends.locmem.LocMemCache"
CACHES = {
    "default": {"BACKEND": LOCAL_MEMORY},
    "cards": {"BACKEND": LOCAL_MEMORY, "LOCATION": "cards", "OPTIONS": {"MAX_ENTRIES": 1000}},
}

STATIC_URL = "/static/"
STATICFILES_DIRS = [assets / "static"]
WHITENOISE_USE_FINDERS = True
MESSAGE_STORAGE = "django.contrib.messages.storage.session.SessionStorage"

# Database

database: dict[str, Any]
if env.database_url:
    database = dict(dj_database_url.parse(str(env.database_url), conn_health_checks=True))
    database["OPTIONS"] = {
        "connect_timeout": 5,
        # A host that vanishes closes nothing. Left to TCP's defaults, a dead worker would keep
        # the write lock, and a worker would wait on a dead database, for two hours.
        # And no query here is worth compiling, which takes seconds for a search of many words.
        "options": "-c idle_in_transaction_session_timeout=20s -c jit=off",
        "keepalives_idle": 10,
        "keepalives_interval": 5,
        "tcp_user_timeout": 30_000,
        **database.get("OPTIONS", {}),
    }
else:
    database = {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": data_folder.private_file("dispatcher.sqlite3"),
        # IMMEDIATE makes racing writers wait their turn instead of failing on a lock upgrade.
        "OPTIONS": {
            "transaction_mode": "IMMEDIATE",
            "timeout": 20,
            "init_command": "PRAGMA journal_mode=WAL",
        },
    }
# A process has a fixed number of threads, and each keeps its connection.
database["CONN_MAX_AGE"] = None
DATABASES = {"default": database}

# Signing in

AUTH_USER_MODEL = "backlog.User"
LOGIN_URL = "login"
CSRF_FAILURE_VIEW = "backlog.web.errors.csrf_failure"
LOGIN_REDIRECT_URL = "/"
LOGOUT_REDIRECT_URL = "login"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.UserAttributeSimilarityValidator"},
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
    {"NAME": "django.contrib.auth.password_validation.NumericPasswordValidator"},
]

AUTHENTICATION_BACKENDS = [
    "axes.backends.AxesStandaloneBackend",
    "django.contrib.auth.backends.ModelBackend",
]

OIDC_ISSUER = base_url(env.dispatcher_oidc_issuer)
oidc_app = {
    "provider_id": "oidc",
    "name": "Single sign-on",
    "client_id": env.dispatcher_oidc_client_id,
    "secret": env.dispatcher_oidc_client_secret,
    "settings": {"server_url": OIDC_ISSUER, "oauth_pkce_enabled": True},
}
SOCIALACCOUNT_PROVIDERS = {"openid_connect": {"APPS": [oidc_app] if OIDC_ISSUER else []}}
SOCIALACCOUNT_ADAPTER = "backlog.web.sign_on.Adapter"
ACCOUNT_USER_MODEL_EMAIL_FIELD = None
ACCOUNT_EMAIL_VERIFICATION = "none"

# Wrong passwords count against a name and an address together. By name alone a stranger could
# lock anyone out, and by address alone one person's typos would lock out their whole office.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_RESET_ON_SUCCESS = True
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_DISABLE_ACCESS_LOG = True
AXES_USERNAME_CALLABLE = "backlog.web.throttle.username"
AXES_CLIENT_IP_CALLABLE = "backlog.web.throttle.address"
AXES_LOCKOUT_CALLABLE = "backlog.web.throttle.locked_out"
# It stores the form of each failed attempt, apart from these fields and `password`.
AXES_SENSITIVE_PARAMETERS = ["username", "current", "repeat", "csrfmiddlewaretoken"]

# Browsers share cookies between ports, so each board on a host needs names of its own.
board_id = salted_hmac("cookie names", "", secret=SECRET_KEY, algorithm="sha256").hexdigest()[:8]
SESSION_COOKIE_NAME = f"sessionid_{board_id}"
CSRF_COOKIE_NAME = f"csrftoken_{board_id}"

# Hosts, HTTPS and what pages may load

ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]"]
if env.dispatcher_url:
    ALLOWED_HOSTS.append(str(env.dispatcher_url.host))
    CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
BEHIND_HTTPS = PUBLIC_URL.startswith("https:")
if BEHIND_HTTPS:
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = True
    SECURE_SSL_HOST = PUBLIC_URL.removeprefix("https://")
    SECURE_REDIRECT_EXEMPT = [r"^healthz$"]
    # Under the year that browsers' preload lists ask for, so it can still be taken back.
    SECURE_HSTS_SECONDS = 30 * 24 * 60 * 60
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True

CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": [NONE],
        "script-src": [SELF],
        "style-src": [SELF],
        "img-src": [SELF],
        "connect-src": [SELF],
        "form-action": [SELF],
        "base-uri": [NONE],
        "frame-ancestors": [NONE],
    }
}

# Celery. The database is the queue and a message only wakes it, so losing one costs a tick.

CELERY_BROKER_URL = REDIS_URL or "memory://localhost/"
CELERY_BROKER_TRANSPORT_OPTIONS: dict[str, float] = (
    {"socket_connect_timeout": 1, "socket_timeout": 1, "max_retries": 0}
    if REDIS_URL
    else {"polling_interval": 0.05}
)
CELERY_BROKER_CONNECTION_RETRY_ON_STARTUP = True
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_TASK_DEFAULT_QUEUE = "dispatcher"
CELERY_TASK_PUBLISH_RETRY = False
CELERY_TASK_IGNORE_RESULT = True
CELERY_WORKER_POOL = "threads"
CELERY_WORKER_CONCURRENCY = 24
CELERY_WORKER_PREFETCH_MULTIPLIER = 4 if REDIS_URL else 0
CELERY_WORKER_ENABLE_REMOTE_CONTROL = bool(REDIS_URL)
CELERY_BEAT_SCHEDULER = "dispatcher.scheduler:Scheduler"

# Logging

LOGGING: dict[str, Any] = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"line": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"}},
    "handlers": {
        "stderr": {"class": "logging.StreamHandler", "formatter": "line"},
        "nowhere": {"class": "logging.NullHandler"},
    },
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        # Not warnings: those name the path of every 4xx, and a one-time link is a path.
        "django": {"level": "ERROR"},
        # Its advice is to edit ALLOWED_HOSTS. The visitor is told what to set instead.
        "django.security.DisallowedHost": {"handlers": ["nowhere"], "propagate": False},
        # These two quote parts of a notification channel's URL, which is a secret.
        "apprise": {"handlers": ["nowhere"], "propagate": False},
        "urllib3": {"handlers": ["nowhere"], "propagate": False},
        **{
            name: {"level": env.dispatcher_log_level}
            for name in ("dispatcher", "backlog", *PROFILES, *RUNNER_PROFILES, *API_URLS)
        },
    },
}
