import pytest
from click.testing import CliRunner

from agentcol.collector.cli.main import main
from agentcol.collector.config.load import ConfigError, loads
from agentcol.collector.config.parts import processing, storage
from agentcol.collector.runtime.storage.paths import data_dir

SERVICE = """
extensions:
  bearertokenauth: {token: "${file:/no/such/secret}"}
  file_storage/own: {directory: /var/lib/own}
receivers:
  otlp: {protocols: {http: {auth: {authenticator: bearertokenauth}}}}
processors: {normalize: , redact: }
exporters:
  otlp_http: {endpoint: "${env:NO_SUCH_ENDPOINT}"}
service:
  extensions: [bearertokenauth, file_storage/own]
  pseudonym_key: the key of a test
  cluster: {brokers: "${env:NO_SUCH_ENDPOINT}", auth: {sasl: {username: u, password: "${file:/no/such/secret}"}}}
  pipelines:
    agents: {receivers: [otlp], processors: [normalize, redact], exporters: [otlp_http]}
"""


@pytest.mark.parametrize("command", [["status"], ["approve"], ["report"], ["search"], ["redact"], ["replay", "-"]])
def test_a_command_needs_no_secret_that_it_does_not_use(tmp_path, command):
    path = tmp_path / "service.yaml"
    path.write_text(SERVICE.replace("/var/lib", str(tmp_path)))
    result = CliRunner().invoke(main, [*command, "--config", str(path)], input="")
    assert result.exit_code == 0
    assert "NO_SUCH_ENDPOINT" not in result.stderr
    assert CliRunner().invoke(main, ["validate", "--config", str(path)]).exit_code == 2


@pytest.mark.parametrize(
    ("listed", "applies"),
    [
        ("[bearertokenauth, file_storage/own]", True),
        ("file_storage/own", True),
        ("bearertokenauth", False),
        ("", False),
    ],
)
def test_the_data_directory_is_that_of_a_listed_storage(listed, applies):
    found = loads(SERVICE.replace("[bearertokenauth, file_storage/own]", listed), part=storage).data_dir
    assert str(found) == ("/var/lib/own" if applies else str(data_dir()))


def test_a_fault_in_the_part_is_still_told_with_its_line():
    with pytest.raises(ConfigError, match=r"config\.yaml:7: .*unknown key `stor`"):
        loads(SERVICE.replace("redact: }", "redact: {stor: }}"), part=processing)


def test_a_tilde_that_names_no_home_is_part_of_the_name(monkeypatch):
    monkeypatch.setenv("AGENTCOL_DATA_DIR", "~no-such-user/data")
    assert str(data_dir()) == "~no-such-user/data"
