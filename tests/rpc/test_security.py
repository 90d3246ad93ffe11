import datetime
import logging
from pathlib import Path

import grpc
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from grpc import StatusCode
from grpc_health.v1 import health_pb2, health_pb2_grpc

from rpc.peers import TOKEN, Call, Pyramid
from sectio.errors import SectioError
from sectio.options import Options
from sectio.rpc.client import describe_server, open_channel, segment_remote
from sectio.rpc.server import listening
from sectio.rpc.transport import Settings, is_loopback
from sectio.rpc.wire import sectio_pb2 as wire


def certificate(folder, host="localhost"):
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, host)])
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number(), now - day, now + day)
    signed = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName(host)]), False).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    folder.mkdir(exist_ok=True)
    (folder / "cert.pem").write_bytes(signed.public_bytes(pem))
    (folder / "key.pem").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    return {"tls_cert": folder / "cert.pem", "tls_key": folder / "key.pem"}


@pytest.mark.parametrize("method", [method.name for method in wire.DESCRIPTOR.services_by_name["Sectio"].methods])
@pytest.mark.parametrize("value", [None, "Bearer ", f"Bearer {TOKEN[:-1]}", f"Bearer {TOKEN}x", TOKEN])
def test_no_call_works_without_the_token(serve, tmp_path, method, value):
    header = [] if value is None else [("authorization", value)]
    with open_channel(serve(models=tmp_path, allow_training=True)) as channel, pytest.raises(grpc.RpcError) as error:
        channel.unary_unary(f"/sectio.v1.Sectio/{method}")(b"", metadata=header)
    assert error.value.code() == StatusCode.UNAUTHENTICATED
    assert "SECTIO_TOKEN" in error.value.details()


@pytest.mark.parametrize("service", ["", "sectio.v1.Sectio"])
def test_the_health_check_needs_no_token(serve, service):
    with open_channel(serve()) as channel:
        answer = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(service=service))
    assert answer.status == answer.SERVING


def test_a_pasted_token_may_have_space_around_it(serve):
    assert describe_server(serve(), f" {TOKEN}\n").protocol == wire.PROTOCOL_VERSION


@pytest.mark.parametrize("token", ["", "two words", "clé"])
def test_a_token_that_no_header_can_carry_is_explained(serve, token):
    with pytest.raises(SectioError, match="Set SECTIO_TOKEN"):
        describe_server(serve(), token)


def test_a_slide_is_segmented_over_tls(serve, slide, tmp_path, monkeypatch):
    tls = certificate(tmp_path)
    address = serve(**tls).replace("127.0.0.1", "localhost")
    monkeypatch.setenv("SECTIO_CA_FILE", str(tls["tls_cert"]))
    assert segment_remote(slide, Options(), address, TOKEN).sections
    assert describe_server(address, TOKEN).models


def test_a_certificate_that_is_untrusted_or_for_another_host_is_refused(serve, tmp_path, monkeypatch):
    ours, other = certificate(tmp_path / "ours"), certificate(tmp_path / "other", "other.invalid")
    for served, trusted in [(ours, other["tls_cert"]), (other, other["tls_cert"]), (ours, "")]:
        monkeypatch.setenv("SECTIO_CA_FILE", str(trusted))
        with pytest.raises(SectioError, match="SECTIO_CA_FILE"):
            describe_server(serve(**served).replace("127.0.0.1", "localhost"), TOKEN)


def test_beyond_loopback_the_client_never_falls_back_to_plain_text(serve, monkeypatch):
    address = serve()
    monkeypatch.setattr("sectio.rpc.client.is_loopback", lambda host: False)
    with pytest.raises(SectioError, match="No connection"):
        describe_server(address, TOKEN)


def test_unusable_certificate_files_are_named(serve, tmp_path, monkeypatch):
    ours, other = certificate(tmp_path / "ours"), certificate(tmp_path / "other")
    with pytest.raises(SectioError, match="not a PEM certificate and its unencrypted key"):
        serve(tls_cert=ours["tls_cert"], tls_key=other["tls_key"])
    monkeypatch.setenv("SECTIO_CA_FILE", str(tmp_path / "absent.pem"))
    with pytest.raises(SectioError, match="not a readable PEM file"):
        describe_server(serve(), TOKEN)


def test_only_literal_loopback_counts_as_loopback():
    assert all(map(is_loopback, ["127.0.0.1", "127.8.0.1", "::1", "LocalHost"]))
    assert not any(map(is_loopback, ["0.0.0.0", "::", "", "localhost.invalid", "127.0.0.1.invalid"]))


SHARED = {"host": "0.0.0.0", "tls_cert": Path("cert.pem"), "tls_key": Path("key.pem")}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"host": "0.0.0.0"}, "TLS is needed"),
        (SHARED | {"allow_training": True, "models": Path()}, "loopback only"),
        (SHARED | {"token": "short"}, "at least 16 characters"),
        ({"tls_cert": Path("cert.pem")}, "give both"),
        ({"jobs": 0}, "--jobs 1 or more"),
        ({"allow_training": True}, "needs --models"),
        ({"models": Path("absent")}, "needs a folder"),
    ],
)
def test_unsafe_or_incomplete_settings_are_refused(settings, message):
    with pytest.raises(SectioError, match=message):
        Settings(**{"token": TOKEN} | settings)


def test_a_taken_port_is_not_shared(serve, in_loop):
    port = int(serve().rpartition(":")[2])
    with pytest.raises(SectioError, match="the port is taken"):
        in_loop(listening(Settings(TOKEN, port=port)).__aenter__())


def test_a_fault_is_logged_without_the_clients_data(serve, pipeline, picture, caplog):
    private = "patient-4711"

    def faulty(slide, options, scope, progress):
        raise ValueError(private)

    pipeline(faulty)
    caplog.set_level(logging.INFO)
    code, description = Call(serve()).start(Pyramid(picture).image).failure()
    assert code == StatusCode.INTERNAL
    assert "ValueError" in description
    assert "in faulty" in caplog.text
    assert private not in caplog.text + description
