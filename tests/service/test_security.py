"""TLS, mutual TLS and SASL against a real broker."""

import os
import subprocess
from pathlib import Path

import pytest

from bn_batch.common.errors import InputError
from stream_acq.service.client_config import read_client_config
from tests.service.broker import free_ports, started_or_skipped
from tests.service.harness import Stream, as_records, latin_examples, run, until

PASSWORD = "correct-horse-9713"
TLS = 'security_protocol = "SSL"\nssl_cafile = "broker.crt"\n'
SASL = TLS.replace('"SSL"', '"SASL_SSL"') + 'sasl_plain_username = "alice"\n'
CLIENTS = {
    "tls": ("TLS", TLS),
    "mutual-tls": ("MUTUAL", TLS + 'ssl_certfile = "broker.crt"\nssl_keyfile = "broker.key"\n'),
    "plain": ("LOGIN", SASL + 'sasl_mechanism = "PLAIN"\nsasl_plain_password = { file = "password" }\n'),
    "scram": ("LOGIN", SASL + 'sasl_mechanism = "SCRAM-SHA-512"\nsasl_plain_password = { env = "SECRET" }\n'),
}
BROKER = """
listeners={listeners}
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,TLS:SSL,MUTUAL:SSL,LOGIN:SASL_SSL
ssl.keystore.type=PKCS12
ssl.keystore.location={folder}/broker.p12
ssl.keystore.password=store
ssl.truststore.type=PKCS12
ssl.truststore.location={folder}/broker.p12
ssl.truststore.password=store
listener.name.mutual.ssl.client.auth=required
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-512
listener.name.login.plain.sasl.jaas.config={modules}.plain.PlainLoginModule required user_alice="{password}";
listener.name.login.scram-sha-512.sasl.jaas.config={modules}.scram.ScramLoginModule required;
"""


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("secured"), free_ports(5)
    ports = {"PLAINTEXT": port, "TLS": port + 2, "MUTUAL": port + 3, "LOGIN": port + 4}
    subject = "-subj /CN=kafka -addext subjectAltName=IP:127.0.0.1"
    for command in (
        *(
            f"req -x509 -newkey rsa:2048 -nodes {subject} -keyout {n}.key -out {n}.crt"
            for n in ("broker", "other")
        ),
        "pkcs12 -export -in broker.crt -inkey broker.key -out broker.p12 -passout pass:store",
    ):
        subprocess.run(["openssl", *command.split()], cwd=folder, check=True, capture_output=True)
    listeners = ",".join(f"{name}://127.0.0.1:{number}" for name, number in ports.items())
    modules = "org.apache.kafka.common.security"
    settings = BROKER.format(listeners=listeners, folder=folder, modules=modules, password=PASSWORD)
    (folder / "extra.properties").write_text(settings)
    (folder / "password").write_text(f"{PASSWORD}\n")
    for broker in started_or_skipped(folder, port=port, java=True):
        home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "kafka-2.3.1")
        tool = [home / "jdk/bin/java", "-cp", home / "jars/*", "kafka.admin.ConfigCommand"]
        secret = f"SCRAM-SHA-512=[password={PASSWORD}]"
        user = f"--alter --entity-type users --entity-name alice --add-config {secret}"
        subprocess.run(
            [*tool, "--zookeeper", f"127.0.0.1:{port + 1}", *user.split()], check=True, capture_output=True
        )
        broker.ports = ports
        yield broker


def connection(secured, listener, settings):
    path = secured.folder / "client.toml"
    path.write_text(settings)
    return ["--bootstrap", f"127.0.0.1:{secured.ports[listener]}", "--client-config", path]


@pytest.mark.parametrize("kind", CLIENTS)
def test_send_serve_and_watch_connect_and_keep_the_secret(secured, tmp_path, unique_name, monkeypatch, kind):
    monkeypatch.setenv("SECRET", PASSWORD)
    with Stream(secured.address, tmp_path, unique_name) as stream:
        stream.kafka[2:] = connection(secured, *CLIENTS[kind])
        (tmp_path / "examples.jsonl").write_bytes(b"\n".join(as_records(*latin_examples(400))))
        sent = run("send", tmp_path / "examples.jsonl", *stream.kafka)
        service = stream.serve(models=60).counted(400)
        stream.assert_events_are_the_journals()
        until(lambda: stream.read("models"), "a model")
        watched = run("watch", *stream.kafka, "--no-follow", "--format", "text")
        assert len(watched.stdout.splitlines()) == len(stream.replayed())
        assert PASSWORD not in sent.stderr + watched.stderr + service.get("/metrics")[1] + service.stop()
        assert not any(PASSWORD.encode() in file.read_bytes() for file in stream.state.iterdir())


@pytest.mark.parametrize(
    ("listener", "settings", "cause"),
    [
        (*CLIENTS["scram"], "Authentication failed"),
        ("TLS", TLS.replace("broker.crt", "other.crt"), "CERTIFICATE_VERIFY_FAILED"),
        ("MUTUAL", TLS, "SSL"),
        ("MUTUAL", TLS + 'ssl_certfile = "broker.crt"\nssl_keyfile = "other.key"\n', "SSL|X509"),
    ],
    ids=["wrong password", "unknown authority", "no client certificate", "wrong key"],
)
def test_a_refusal_is_one_message(secured, tmp_path, unique_name, monkeypatch, listener, settings, cause):
    monkeypatch.setenv("SECRET", "wrong-horse-1234")
    with Stream(secured.address, tmp_path, unique_name) as stream:
        stream.kafka[2:] = connection(secured, listener, settings)
        log = stream.serve().ended(2)
        assert any(word in log for word in cause.split("|")) and "--client-config" in log
        assert "wrong-horse" not in log


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ('isolation_level = "read_uncommitted"', "unknown field `isolation_level`"),
        ('sasl_plain_password = "horse"', "security_protocol is PLAINTEXT"),
        ("sasl_plain_password = horse", "This is a TOML file"),
        ('security_protocol = "SASL_SSL"', "needs sasl_mechanism"),
        ('security_protocol = "SSL"\nssl_password = { env = "NO_SUCH_NAME" }', "NO_SUCH_NAME"),
        (TLS, "cannot read .*broker.crt"),
    ],
)
def test_a_bad_client_file_is_refused_without_quoting_secrets(tmp_path, settings, message):
    (tmp_path / "client.toml").write_text(settings)
    with pytest.raises(InputError, match=message) as refusal:
        read_client_config(tmp_path / "client.toml")
    assert "horse" not in str(refusal.value).replace(str(tmp_path), "")
