"""TLS, SASL and permissions against a real broker."""

import base64
import json
import os
import ssl
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest
from kafka import KafkaConsumer
from kafka.admin import (
    ACL,
    ACLOperation,
    ACLPermissionType,
    ACLResourcePatternType,
    ResourcePattern,
    ResourceType,
)
from kafka.protocol import sasl

from bn_batch.common.errors import InputError
from stream_acq.service.client_config import read_client_config
from tests.service.broker import free_ports, started_or_skipped
from tests.service.facade import Facade
from tests.service.harness import Stream, as_records, latin_examples, run, until

PASSWORD = "correct-horse-9713"
TLS = 'security_protocol = "SSL"\nssl_cafile = "broker.crt"\n'
SASL = TLS.replace('"SSL"', '"SASL_SSL"') + 'sasl_plain_username = "alice"\n'
OAUTH = TLS.replace('"SSL"', '"SASL_SSL"') + 'sasl_mechanism = "OAUTHBEARER"\n'
GRANT = OAUTH + 'sasl_oauth_client_id = "alice"\nsasl_oauth_client_secret = { env = "SECRET" }\n'
AWS = OAUTH.replace("OAUTHBEARER", "AWS_MSK_IAM")
BARE = 'security_protocol = "SASL_PLAINTEXT"\nsasl_mechanism = '
CLIENTS = {
    "tls": ("TLS", TLS),
    "mutual-tls": ("MUTUAL", TLS + 'ssl_certfile = "broker.crt"\nssl_keyfile = "broker.key"\n'),
    "plain": ("LOGIN", SASL + 'sasl_mechanism = "PLAIN"\nsasl_plain_password = { file = "password" }\n'),
    "scram": ("LOGIN", SASL + 'sasl_mechanism = "SCRAM-SHA-512"\nsasl_plain_password = { env = "SECRET" }\n'),
    "oauth": ("LOGIN", OAUTH + 'sasl_oauth_token = { file = "token" }\n'),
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
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-512,OAUTHBEARER
listener.name.login.plain.sasl.jaas.config={modules}.plain.PlainLoginModule required \
  user_alice="{password}" user_bob="{password}";
listener.name.login.scram-sha-512.sasl.jaas.config={modules}.scram.ScramLoginModule required;
listener.name.login.oauthbearer.sasl.jaas.config={modules}.oauthbearer.OAuthBearerLoginModule required \
  unsecuredLoginStringClaim_sub="broker";
authorizer.class.name=kafka.security.auth.SimpleAclAuthorizer
super.users=User:ANONYMOUS;User:alice;User:CN=kafka
"""


def token():
    """An unsigned JSON Web Token, which is the kind that a broker takes by default."""
    parts = ({"alg": "none"}, {"sub": "alice", "iat": time.time() - 60, "exp": time.time() + 3600})
    return "".join(base64.urlsafe_b64encode(json.dumps(p).encode()).decode().rstrip("=") + "." for p in parts)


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
    (folder / "token").write_text(token())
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
        (BARE + '"OAUTHBEARER"', "needs sasl_oauth_token_url"),
        (BARE + '"OAUTHBEARER"\nsasl_plain_password = "horse"', "OAUTHBEARER does not use it"),
        (BARE + '"OAUTHBEARER"\nsasl_oauth_token = "horse"\nsasl_oauth_scope = "a"', "not both"),
        (BARE + '"AWS_MSK_IAM"', "needs security_protocol SASL_SSL"),
        (
            BARE + '"OAUTHBEARER"\nsasl_oauth_client_id = "a"\nsasl_oauth_client_secret = "horse"\n'
            'sasl_oauth_token_url = "http://login.invalid/token"',
            "must start with https",
        ),
    ],
)
def test_a_bad_client_file_is_refused_without_quoting_secrets(tmp_path, settings, message):
    (tmp_path / "client.toml").write_text(settings)
    with pytest.raises(InputError, match=message) as refusal:
        read_client_config(tmp_path / "client.toml")
    assert "horse" not in str(refusal.value).replace(str(tmp_path), "")


@pytest.fixture
def token_service():
    """Gives alice tokens. `asked` has each request's form, and `statuses` are answered first."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.asked.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
            known = self.headers["Authorization"] == f"Basic {base64.b64encode(login).decode()}"
            self.send_response(server.statuses.pop() if server.statuses else 200 if known else 401)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(json.dumps({"access_token": token(), "expires_in": server.lifetime}).encode())

        def log_message(self, *_):
            pass

    login = f"alice:{PASSWORD}".encode()
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.statuses, server.lifetime = [], [], 3600
        server.settings = f'{GRANT}sasl_oauth_token_url = "http://127.0.0.1:{server.server_port}/token"\n'
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        yield server
        server.shutdown()


def test_one_token_from_a_token_service_serves_all_clients(
    secured, token_service, tmp_path, unique_name, monkeypatch
):
    with Stream(secured.address, tmp_path, unique_name) as stream:
        stream.kafka[2:] = connection(secured, "LOGIN", token_service.settings + 'sasl_oauth_scope = "a b"')
        stream.send_latin(100)
        monkeypatch.setenv("SECRET", PASSWORD)
        token_service.statuses = [503]
        stream.serve().counted(100).stop()
        assert token_service.asked == ["grant_type=client_credentials&scope=a+b"] * 2
        monkeypatch.setenv("SECRET", "wrong-horse-1234")
        log = stream.serve().ended(2)
        assert "answers 401" in log and "wrong-horse" not in log


def test_tokens_are_renewed_and_the_secret_follows_no_redirect(secured, token_service, monkeypatch):
    def provider(settings):
        return read_client_config(connection(secured, "LOGIN", settings)[-1])["sasl_oauth_token_provider"]

    monkeypatch.setenv("SECRET", PASSWORD)
    granted, token_service.lifetime = provider(token_service.settings), 0
    assert granted.token() != granted.token()
    token_service.statuses = [302]
    with pytest.raises(InputError, match="answers 302"):
        granted.token()
    (secured.folder / "renewed").write_text("first")
    from_file = provider(OAUTH + 'sasl_oauth_token = { file = "renewed" }')
    (secured.folder / "renewed").write_text("second\n")
    assert from_file.token() == "second"


def test_aws_iam_signs_with_the_given_credentials(secured, tmp_path, unique_name, monkeypatch):
    """Only Amazon's brokers know the mechanism, so a facade takes the login."""
    pytest.importorskip("botocore")
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    environment = {"ACCESS_KEY_ID": "FAKEKEY", "SECRET_ACCESS_KEY": PASSWORD, "EC2_METADATA_DISABLED": "true"}
    environment |= dict.fromkeys(["CONFIG_FILE", "SHARED_CREDENTIALS_FILE"], str(tmp_path / "none"))
    for name, value in environment.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    logins = []

    def answer(request):
        if isinstance(request, sasl.SaslHandshakeRequest):
            return sasl.SaslHandshakeResponse(mechanisms=["AWS_MSK_IAM"])
        if isinstance(request, sasl.SaslAuthenticateRequest):
            logins.append(json.loads(bytes(request.auth_bytes)))
            return sasl.SaslAuthenticateResponse(auth_bytes=b'{"version": "2020_10_22"}')

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(secured.folder / "broker.crt", secured.folder / "broker.key")
    with (
        Stream(secured.address, tmp_path, unique_name) as stream,
        Facade(secured.address, answer=answer, tls=tls) as facade,
    ):
        stream.kafka[2:] = ["--bootstrap", facade.address, *connection(secured, "LOGIN", AWS)[2:]]
        assert "AWS_DEFAULT_REGION" in run("watch", *stream.kafka, status=2).stderr
        monkeypatch.setenv("AWS_DEFAULT_REGION", "eu-west-1")
        stream.send_latin(100)
        stream.serve().counted(100).stop()
    assert logins and PASSWORD not in json.dumps(logins)
    for login in logins:
        key, _, *scope = login["x-amz-credential"].split("/")
        assert (key, scope) == ("FAKEKEY", ["eu-west-1", "kafka-cluster", "aws4_request"])


def test_kerberos_settings_reach_the_client_or_name_the_missing_library(tmp_path, monkeypatch):
    (tmp_path / "client.toml").write_text(BARE + '"GSSAPI"\nsasl_kerberos_service_name = "broker"')
    monkeypatch.setitem(sys.modules, "gssapi", None)
    with pytest.raises(InputError, match=r"\[kerberos\]"):
        read_client_config(tmp_path / "client.toml")
    monkeypatch.setitem(sys.modules, "gssapi", SimpleNamespace())
    config = read_client_config(tmp_path / "client.toml")
    assert config["sasl_kerberos_service_name"] == "broker"
    assert config.keys() <= KafkaConsumer.DEFAULT_CONFIG.keys()


def as_bob(secured, stream, on_topics):
    """With the permissions that docs/clusters.md lists."""
    grants = [(ResourceType.TOPIC, stream.name, operation) for operation in on_topics]
    grants += [(ResourceType.GROUP, f"stream-acq.{stream.name}", "READ")]
    grants += [(ResourceType.TRANSACTIONAL_ID, f"stream-acq.{stream.name}", "WRITE")]
    with stream.admin() as admin:
        for kind, prefix, operation in grants:
            pattern = ResourcePattern(kind, prefix, ACLResourcePatternType.PREFIXED)
            admin.create_acls(
                [ACL("User:bob", "*", ACLOperation[operation], ACLPermissionType.ALLOW, pattern)]
            )
    stream.kafka[2:] = connection(secured, "LOGIN", CLIENTS["plain"][1].replace("alice", "bob"))


def test_with_only_read_and_write_the_topics_must_be_declared_managed(secured, tmp_path, unique_name):
    with Stream(secured.address, tmp_path, unique_name) as stream:
        as_bob(secured, stream, ["READ", "WRITE"])
        assert f"creating the topic {stream.topic('events')}" in stream.serve().ended(2)
        for kind in ("events", "events.checkpoints", "violations", "models", "networks", "dead-letters"):
            stream.create(kind)
        log = stream.serve().ended(2)
        assert "may expire" in log and "DescribeConfigs" in log and "--managed-topics" in log
        stream.send_latin(300)
        service = stream.serve("--managed-topics", models=60).counted(300)
        until(lambda: stream.read("models"), "a model")
        assert "WARNING" not in service.stop()


def test_where_the_clusters_size_cannot_be_read_fewer_than_three_replicas_must_be_asked_for(
    secured, tmp_path, unique_name
):
    with Stream(secured.address, tmp_path, unique_name) as stream:
        as_bob(secured, stream, ["READ", "WRITE", "CREATE", "DESCRIBE_CONFIGS"])
        service = stream.serve()
        service.until(lambda: "--replication-factor" in service.log, "a warning")
        service.stop()
        stream.send([b"bad"])
        assert "Connecting again" not in stream.serve("--replication-factor", 1).ready().stop()
        assert "Sent 1 " in run("replay", *stream.kafka, "--replication-factor", 1).stderr
