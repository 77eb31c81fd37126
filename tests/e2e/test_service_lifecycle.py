"""Starting, reloading and draining the service, and its systemd unit."""

import json
import os
import re
import signal
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

import pytest

from harness import BIN, wait_until
from harness.processes import descendants
from harness.service import FORM, exchange_form
from standins import pki
from standins.forge import faults

UNIT = BIN.parent / "lib/systemd/system/stint.service"


@pytest.fixture
def token(service, forge):
    forge.add_repo("acme/api")
    return service.issuer.token()


def served_certificate(service):
    with service.dial() as sock:
        return ssl.DER_cert_to_PEM_cert(sock.getpeercert(binary_form=True))


def test_a_reload_changes_the_policy_and_keeps_connections(service, forge, token):
    service.start()
    connection = service.connect()

    def permissions():
        path = "/v1/loans?resource=https://forge.test/acme/api"
        connection.request("GET", path, headers={"Authorization": f"Bearer {token}"})
        return json.load(connection.getresponse())["loans"][0]["permissions"]

    assert permissions() == {"contents": "write"} and service.exchange(token).status == 200
    service.use_forge(forge, permissions={"contents": "read"})
    assert "reloaded" in service.reload()
    assert (
        permissions() == {"contents": "read"} and service.exchange(token).json()["scope"] == "contents:read"
    )
    connection.close()
    service.use_forge(forge, who={**service.anyone, "subject": "other"})
    service.reload()
    assert service.exchange(token).status == 400
    service.stop()
    records = [record for record in service.log() if "policy_sha256" in record]
    assert [record["event"][8:] for record in records] == ["start", "reload", "reload", "stop"]
    assert len({record["policy_sha256"] for record in records}) == 3


def test_a_reload_takes_a_new_certificate_and_a_new_app_key(service, forge, token):
    service.world.key_file.write_text(pki.key_pem(pki.app_key("retired")))
    service.start()
    assert service.exchange(token).status == 502
    certificate, key = service.authority.issue("sts.test")
    service.certificate_file.write_text(certificate)
    service.tls_key_file.write_text(key)
    service.world.key_file.write_text(forge.key_pem)
    assert served_certificate(service) != certificate
    service.reload()
    assert served_certificate(service) == certificate and service.exchange(token).status == 200


def test_a_bad_file_leaves_the_old_in_force(service, forge, token):
    service.start()
    files = [
        service.world.policy_file,
        service.certificate_file,
        service.tls_key_file,
        service.world.key_file,
    ]
    policy, certificate, tls_key, app_key = files
    served = served_certificate(service)
    # Each bad reload comes with this good change, which must not take effect alone.
    service.use_forge(forge, permissions={"contents": "read"})
    sound = {file: file.read_text() for file in files}
    faulty = {
        "config.yaml:": lambda: policy.write_text(sound[policy][:-20]),
        "cannot read the policy|no `service` section": policy.unlink,
        "service.tls.cert: cannot use": lambda: certificate.write_text(served[:200]),
        "has expired": lambda: certificate.write_text(service.authority.issue("sts.test", expired=True)[0]),
        "service.tls.key": lambda: tls_key.write_text(service.authority.issue("sts.test")[1]),
        "certificate's key": lambda: tls_key.write_text(forge.key_pem),
        "providers.github.key": lambda: app_key.write_text("not a key"),
        "providers.signer.key": lambda: service.use_signer() or service.world.write("keys/signer.pem", "x"),
        "no usable key": lambda: service.settings(issuers=[{"url": service.issuer.url, "keys": certificate}]),
        "service.listen has changed": lambda: service.settings(listen="127.0.0.2:0"),
        "service.tls takes a restart": lambda: service.settings(tls=None, behind_proxy=True),
    }
    for said, spoil in faulty.items():
        spoil()
        assert re.search(f"kept the old settings: .*({said})", service.reload())
        assert served_certificate(service) == served
        assert service.exchange(token, fresh="true").json()["scope"] == "contents:write"
        for file, text in sound.items():
            file.write_text(text)
    assert service.metric("stint_reload_failures_total") == len(faulty)
    assert "reloaded" in service.reload() and service.exchange(token).json()["scope"] == "contents:read"


def test_it_does_not_start_without_its_certificate_or_its_port(service):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        service.settings(listen=f"127.0.0.1:{taken.getsockname()[1]}")
        done = service.world.stint("serve")
    assert done.returncode == 1 and "cannot listen" in done.stderr
    service.settings(listen="127.0.0.1:0")
    service.certificate_file.unlink()
    done = service.world.stint("serve")
    assert done.returncode == 1 and "service.tls.cert" in done.stderr and "listening" not in done.stderr


def test_sigterm_answers_what_has_begun_and_takes_nothing_new(service, forge, token):
    service.settings(request_timeout="10m", drain_timeout="10m")
    service.start()
    gate = faults.Gate()
    forge.queue("mint", gate)
    idle = service.connect()
    idle.request("GET", "/readyz")
    assert idle.getresponse().read() == b"ready\n"
    with ThreadPoolExecutor(1) as pool, service.dial() as begun:
        begun.sendall(b"GET /readyz HTTP/1.1\r\n")
        minting = pool.submit(service.exchange, token)
        forge.wait_for(lambda: forge.requests_to("mint"))
        service.signal(signal.SIGTERM)
        wait_until(lambda: "draining" in service.said())
        assert idle.sock.recv(1) == b""
        begun.sendall(b"\r\n")
        assert re.match(rb"HTTP/1.1 503.*Connection: close.*draining", begun.recv(1000), re.S)
        gate.open()
    idle.close()
    assert minting.result().json()["access_token"] == forge.tokens[0].value
    assert service.wait() == 0 and len(service.log("issue")) == 1


def test_draining_has_a_deadline(service):
    service.settings(request_timeout="10m", drain_timeout="1s")
    service.start()
    with service.dial():
        service.signal(signal.SIGTERM)
        assert service.wait() == 1 and "drain_timeout" in service.said()


def test_a_client_that_leaves_during_a_mint_harms_nothing(service, forge, token):
    service.start()
    gate = faults.Gate()
    forge.queue("mint", gate)
    connection = service.connect()
    connection.request("POST", "/v1/token", urlencode(exchange_form(token)), {"Content-Type": FORM})
    forge.wait_for(lambda: forge.requests_to("mint"))
    connection.close()
    service.reload()
    gate.open()
    wait_until(lambda: service.log("issue"))
    assert service.exchange(token).json()["access_token"] == forge.tokens[0].value


def test_the_service_manager_hears_of_readiness_and_of_the_end(service):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.settimeout(60)
        manager.bind("")
        service.start(env={"NOTIFY_SOCKET": "@" + manager.getsockname()[1:].decode()})
        assert manager.recv(100) == b"READY=1"
        service.stop()
        assert manager.recv(100) == b"STOPPING=1"


def test_systemd_takes_the_unit_and_rates_it_well(world):
    unit = world.write("stint.service", re.sub(r"=\S*/stint serve", f"={BIN}/stint serve", UNIT.read_text()))
    verified = world.outside("systemd-analyze", "verify", unit, check=True)
    assert "stint.service" not in verified.stdout + verified.stderr
    world.outside("systemd-analyze", "security", "--offline=true", "--threshold=15", unit, check=True)


def test_the_units_filter_admits_every_system_call_of_the_service(service, token, tmp_path):
    listing = service.world.outside("systemd-analyze", "syscall-filter", check=True).stdout
    groups = {
        block.split()[0]: re.findall(r"^ +([@\w-]+)$", block, re.M)
        for block in listing.split("\n\n")
        if block
    }

    def expand(names):
        return {call for name in names for call in (expand(groups[name]) if name[0] == "@" else [name])}

    allowed, denied = re.findall(r"^SystemCallFilter=~?(.*)", UNIT.read_text(), re.M)
    trace = tmp_path / "trace"
    # Under a tracer, LeakSanitizer cannot work.
    service.start("strace", "-f", "-qq", "-o", str(trace), env={"ASAN_OPTIONS": "detect_leaks=0"})
    lent = service.exchange(token).json()["access_token"]
    assert service.request("POST", "/v1/revoke", form={"token": lent}).status == 200
    os.kill(descendants(service.process.pid)[0], signal.SIGTERM)
    assert service.wait() == 0
    used = set(re.findall(r"^\d+ +(\w+)\(", trace.read_text(), re.M))
    assert {"accept4", "openat2"} <= used and not used - (expand(allowed.split()) - expand(denied.split()))
