from pathlib import Path

import pytest
import yaml
from cryptography import x509


def test_init_gives_each_lab_its_own_key_and_nothing_else(cli):
    assert cli("deploy", "init", "net", "--labs", 3, "--remote", 1, "--host", "hub.example")[0] == 0
    keys = sorted(Path("net").rglob("*.key"))
    assert len({key.read_bytes() for key in keys}) == 4
    assert {key.stat().st_mode & 0o777 for key in keys} == {0o600}
    bundle = {path.name for path in Path("net/labs/lab-2").iterdir()}
    files = {"ca.crt", "node.key", "node.toml", "server.txt", "docker-compose.yaml"}
    assert bundle == files | {"state", "exchange"}
    remote = yaml.safe_load(Path("net/labs/lab-2/docker-compose.yaml").read_text())["services"]
    assert remote["lab"]["volumes"] == [
        ".:/lab:ro",
        "./state:/lab/state",
        "./exchange:/lab/exchange",
    ]
    assert Path("net/labs/lab-2/server.txt").read_text() == "hub.example:8443\n"
    certificate = x509.load_pem_x509_certificate(Path("net/server/server.crt").read_bytes())
    names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    assert "hub.example" in names.get_values_for_type(x509.DNSName)
    services = yaml.safe_load(Path("net/docker-compose.yaml").read_text())["services"]
    assert [name for name in services if "ports" in services[name]] == ["proxy"]
    assert services["lab-1"]["volumes"] == [
        "./labs/lab-1:/lab:ro",
        "./labs/lab-1/state:/lab/state",
        "./labs/lab-1/exchange:/lab/exchange",
    ]
    assert "lab-2" not in services
    assert cli("deploy", "init", "net")[0] == 2


def test_with_no_remote_lab_no_port_is_published(cli):
    cli("deploy", "init", "net")
    document = yaml.safe_load(Path("net/docker-compose.yaml").read_text())
    assert document["networks"] == {"labs": {"internal": True}}
    assert not any("ports" in service for service in document["services"].values())


@pytest.mark.parametrize(
    "words", ["init n --labs 0", "init n --remote 1", "init n --host a;b", "server n", "lab n"]
)
def test_bad_input_gets_one_line(cli, words):
    status, _, error = cli("deploy", *words.split())
    assert (status, error.count("\n")) == (2, 1)
    assert not Path("n").exists()
