import signal
import socket
import sqlite3
import stat
import sys
import time
from contextlib import ExitStack, closing
from urllib.parse import urlsplit

import psycopg
import pytest

from backlog.simulator.github import GitHubSimulator
from dispatcher.runtime import allow_many_connections
from tests import requirements
from tests.processes import Server, free_port, postgresql_database, wait_until

pytestmark = pytest.mark.slow


def serve_with(deployment, patch):
    """`dispatcher serve`, after some Python that plants a fault."""
    script = f"{patch}\nfrom dispatcher.cli import main\nmain()"
    return deployment.start([sys.executable, "-c", script, "serve", "--port", "0"], kind=Server)


def has_polled(database):
    query = "SELECT 1 FROM backlog_installation WHERE polled_at IS NOT NULL"
    return bool(database.execute(query).fetchall())


def test_a_first_start_is_healthy_and_private_and_stops_on_ctrl_c(deployment):
    server = deployment.serve(DISPATCHER_POLL_SECONDS="3600")  # So only the first tick can count.
    with closing(sqlite3.connect(deployment.data_dir / "dispatcher.sqlite3")) as database:
        wait_until(lambda: has_polled(database), lambda: server.output)
    assert server.get("/healthz").status_code == 200

    link_path = server.link.removeprefix(server.url)
    assert server.get(link_path, follow_redirects=True).status_code == 200
    assert server.output.count(link_path) == 1
    assert server.get("/static/django_htmx/django-htmx.js").status_code == 200
    assert server.get("/login/", headers={"Host": "elsewhere.example"}).status_code == 400

    modes = {stat.S_IMODE(file.stat().st_mode) for file in deployment.data_dir.iterdir()}
    assert modes == {0o600}
    assert stat.S_IMODE(deployment.data_dir.stat().st_mode) == 0o700

    second = deployment.run("serve", "--port", str(urlsplit(server.url).port), check=False)
    assert second.returncode == 1
    assert second.stderr.endswith("is in use. Choose another with --port.\n")

    logged = server.output
    assert server.stop(signal.SIGINT) == 0
    assert server.output == logged
    assert {path.name for path in deployment.folder.iterdir()} == {"data", server.log.name}


def test_a_thousand_stalled_connections_do_not_stop_the_pages(deployment):
    allow_many_connections()
    server = serve_with(
        deployment, "import resource as r; r.setrlimit(r.RLIMIT_NOFILE, (1024, 4096))"
    )
    address = urlsplit(server.url)
    half_a_form = b"POST /login/ HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\nuser"
    with ExitStack() as held:
        for start in [b"", b"GET / HT", half_a_form] * 350:
            stalled = socket.create_connection((address.hostname, address.port))
            held.enter_context(stalled).sendall(start)
        assert server.get("/login/").status_code == 200


def test_commands_beside_a_server_link_to_its_address(deployment):
    deployment.run(
        "user", "add", "admin", "--role", "admin", "--password-stdin", stdin="x7-plum-9z"
    )
    server = deployment.serve()

    assert "one-time link" not in server.output
    assert f"{server.url}/" in deployment.run("user", "reset", "admin").stdout
    assert server.stop(signal.SIGTERM) == 0


def test_a_dead_worker_ends_the_process(deployment):
    patch = "import celery.worker; celery.worker.WorkController.start = lambda self: 1 / 0"
    server = serve_with(deployment, patch)

    assert server.wait() == 1
    assert "The worker stopped unexpectedly" in server.output


def test_stopping_lets_a_short_task_finish_but_not_a_stuck_one(deployment):
    patch = """
import time
from celery import signals
from dispatcher.celery import app

@app.task(name="nap")
def nap(seconds):
    print(f"start {seconds}", flush=True)
    time.sleep(seconds)
    print(f"finish {seconds}", flush=True)

signals.beat_init.connect(lambda **_: [nap.delay(2), nap.delay(600)], weak=False)
"""
    server = serve_with(deployment, patch)
    server.wait_for("start 2")
    server.wait_for("start 600")
    began = time.monotonic()

    assert server.stop() == 0
    assert "finish 2" in server.output
    assert time.monotonic() - began < 20


def test_the_demo_ignores_the_real_board_and_leaves_nothing(deployment, tmp_path):
    scratch, nowhere = tmp_path / "tmp", f"127.0.0.1:{free_port()}"
    scratch.mkdir()
    real = deployment.enter_context(GitHubSimulator())
    server = deployment.serve(
        "--demo",
        **dict.fromkeys(["JULES_API_URL", "GITHUB_API_URL", "CURSOR_API_URL"], real.url),
        **dict.fromkeys(["JULES_API_KEY", "GITHUB_TOKEN", "CURSOR_API_KEY"], real.key),
        TMPDIR=str(scratch),
        DATABASE_URL=f"postgresql://{nowhere}/board",
        REDIS_URL=f"redis://{nowhere}",
        HTTP_PROXY=f"http://{nowhere}",
        DISPATCHER_URL=f"http://{nowhere}",
    )

    assert "simulated" in server.output
    assert server.get(server.link.removeprefix(server.url), follow_redirects=True).url.path == "/"
    assert server.get("/healthz").status_code == 200
    assert list(scratch.iterdir())

    assert server.stop() == 0
    assert not list(scratch.iterdir())
    assert not deployment.data_dir.exists()
    assert real.calls == []


def test_with_redis_a_separate_worker_and_beat_do_the_polling(deployment):
    deployment.env["REDIS_URL"] = requirements.redis()
    deployment.env["DATABASE_URL"] = deployment.enter_context(postgresql_database())
    server = deployment.serve()
    with psycopg.connect(deployment.env["DATABASE_URL"], autocommit=True) as database:
        assert not has_polled(database)
        worker = deployment.celery("worker")
        deployment.celery("beat")
        wait_until(lambda: has_polled(database), lambda: worker.output)

    assert server.get("/healthz").status_code == 200
    assert worker.stop() == 0
