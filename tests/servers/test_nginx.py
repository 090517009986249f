"""nginx as a daemon with a master and two workers, which drop root."""

import grp
import json
import os
import signal
import ssl
import subprocess

import pytest

from tests.servers.harness import HOST, free_port, unprivileged_user, wait_until
from tests.servers.load import Load
from tests.servers.variant import RUN
from tests.servers.wire import (
    Client, content, expect_http_head, expect_http_reply, fetch, http_request,
)

FILES = {f"/files/{size}": content(size, size) for size in (0, 1, 700, 5000, 300_000)}
LONG_FILE = content("long", 24_000_000)

CONFIGURATION = """
user {user} {group};
worker_processes 2;
pid nginx.pid;
error_log error.log warn;
{kept_variables}
events {{ }}
http {{
    access_log off;
    client_body_temp_path temporary;
    fastcgi_temp_path temporary;
    proxy_temp_path temporary;
    scgi_temp_path temporary;
    uwsgi_temp_path temporary;
    keepalive_requests 1000000;
    client_header_buffer_size 16k;
    sendfile on;
    server {{
        listen {host}:{port};
        listen {host}:{tls_port} ssl;
        ssl_certificate {certificate};
        ssl_certificate_key {certificate};
        root {folder};
        location /echo/ {{ return 200 "$uri"; }}
        location /generation {{ return 200 "{generation}"; }}
        location /corked/ {{ alias {folder}/files/; tcp_nopush on; }}
        location /copied/ {{ alias {folder}/files/; sendfile off; output_buffers 1 1k; }}
        location /proxied/ {{ proxy_pass http://{host}:{port}/files/; proxy_buffering off; }}
    }}
}}
"""


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    path = tmp_path_factory.mktemp("tls") / "localhost.pem"
    subprocess.run(
        ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
         "-nodes", "-subj", "/CN=localhost", "-keyout", path, "-out", path],
        check=True, capture_output=True,
    )
    return path


class Site:
    def __init__(self, variant, port, certificate):
        self.variant = variant
        self.folder = variant.folder
        self.port = port
        self.tls_port = free_port()
        self.certificate = certificate
        self.tls = ssl.create_default_context(cafile=certificate)
        (self.folder / "files").mkdir()
        (self.folder / "files").chmod(0o755)
        for path, body in FILES.items():
            self.publish(path, body)
        self.configure(generation=0)

    def publish(self, path, body):
        file = self.folder / path.lstrip("/")
        file.write_bytes(body)
        file.chmod(0o644)

    def configure(self, generation):
        user = unprivileged_user()
        (self.folder / "nginx.conf").write_text(CONFIGURATION.format(
            user=user.pw_name, group=grp.getgrgid(user.pw_gid).gr_name,
            kept_variables="".join(f"env {name};" for name in self.variant.environment),
            host=HOST, port=self.port, tls_port=self.tls_port, certificate=self.certificate,
            folder=self.folder, generation=generation,
        ))

    def connect(self, secure):
        return Client(self.tls_port, self.tls) if secure else Client(self.port)

    def download_all(self, secure):
        # A connection for each, since a retiring worker may close one that is idle.
        for path, body in FILES.items():
            with self.connect(secure) as client:
                fetch(client, path, body, close=True)

    def load(self):
        return Load(lambda _: self.download_all(False), lambda _: self.download_all(True))

    def assert_pipelines_coalesce(self):
        for secure in (False, True):
            with self.connect(secure) as client:
                self.variant.assert_coalesces(client, pipelined_echoes)


def pipeline(client, replies):
    client.send(b"".join(http_request(path) for path, _ in replies))
    for _, body in replies:
        expect_http_reply(client, body)


def pipelined_echoes(client):
    paths = [f"/echo/{number}" for number in range(RUN)]
    pipeline(client, [(path, path.encode()) for path in paths])


def wait_for_end(server, pids):
    wait_until(lambda: set(pids).isdisjoint(server.pids()), "the old processes to end")


@pytest.fixture
def site(variant, port, certificate):
    return Site(variant, port, certificate)


@pytest.fixture
def nginx(site, variant, folder, port):
    command = ["nginx", "-p", folder, "-c", "nginx.conf", "-e", "error.log"]
    with variant.serve(command, port, pid_file=folder / "nginx.pid") as server:
        wait_until(lambda: len(server.pids()) == 3, "both workers")
        yield server
    log = (folder / "error.log").read_text()
    assert not any(f"[{level}]" in log for level in ("error", "crit", "alert", "emerg")), log


@pytest.mark.parametrize("secure", [False, True], ids=["http", "tls"])
def test_small_replies_and_files_keep_their_order_in_a_pipeline(nginx, site, variant, secure):
    replies = []
    for way in ("files", "corked", "copied", "proxied"):
        for path, body in FILES.items():
            replies += [(f"/echo{path}", f"/echo{path}".encode())]
            replies += [(path.replace("files", way), body)]
    with site.connect(secure) as client:
        variant.assert_coalesces(client, pipelined_echoes)
        for _ in range(3):
            pipeline(client, replies)
        variant.assert_coalesces(client, pipelined_echoes)


def test_head_shares_a_segment_with_the_file_that_sendfile_sends(nginx, site, variant):
    def small_file(client):
        fetch(client, "/files/700", FILES["/files/700"])

    with site.connect(secure=False) as client:
        # Time enough for the socket to go direct, if the shim took the head for a lone write.
        for _ in range(50):
            small_file(client)
        variant.assert_coalesces(client, small_file, most=1)


@pytest.mark.parametrize("variant", ["default"], indirect=True)
def test_head_that_nginx_corks_by_itself_is_not_held_in_vain(nginx, site, variant, writefold):
    # With a long delay, even a few merges get a writer.
    subprocess.run([writefold, "set", str(nginx.pid), "delay=1s"], check=True)
    requests = 300
    with site.connect(secure=False) as client:
        for _ in range(requests):
            fetch(client, "/corked/700", FILES["/files/700"])
        # One that it does not cork, to show that the shim is there to hold it.
        variant.repeat_until_held(lambda: fetch(client, "/files/700", FILES["/files/700"]))
    counters = json.loads(subprocess.check_output([writefold, "stat", "--json", str(nginx.pid)]))
    assert 0 < counters["held_writes"] < requests / 10


def test_reloads_under_load(nginx, site):
    site.assert_pipelines_coalesce()
    for generation in (1, 2):
        old_workers = nginx.pids()[1:]
        site.configure(generation)
        with site.load() as load:
            os.kill(nginx.pid, signal.SIGHUP)
            wait_for_end(nginx, old_workers)
            load.advance()
        with site.connect(secure=False) as client:
            fetch(client, "/generation", b"%d" % generation)
        site.assert_pipelines_coalesce()


def test_retiring_worker_finishes_a_download(nginx, site):
    site.publish("/files/long", LONG_FILE)
    old_workers = nginx.pids()[1:]
    with site.connect(secure=False) as client:
        client.send(http_request("/copied/long"))
        expect_http_head(client, len(LONG_FILE))
        os.kill(nginx.pid, signal.SIGHUP)
        wait_until(lambda: set(old_workers) - set(nginx.pids()), "the idle worker to end")
        client.expect(LONG_FILE)
        client.expect_end()
    wait_for_end(nginx, old_workers)


def test_binary_upgrade_under_load(nginx, site, folder):
    old_master, *old_workers = nginx.pids()
    with site.load() as load:
        os.kill(old_master, signal.SIGUSR2)
        wait_until(lambda: len(nginx.pids()) == 6, "the new master and its workers")
        nginx.pid = int((folder / "nginx.pid").read_text())
        os.kill(old_master, signal.SIGQUIT)
        wait_until(lambda: not (folder / "nginx.pid.oldbin").exists(), "the old master to end")
        load.advance()
    assert set(old_workers).isdisjoint(nginx.pids())
    site.assert_pipelines_coalesce()
