import shutil

import pytest

from agentcol.collector.plugins.components import StartError
from agentcol.collector.runtime.storage.directory import pseudonym_key
from support.collector import InProcess
from support.sending import sending
from support.spans import numbered


def test_only_the_owner_can_read_the_data(collect, tmp_path):
    (tmp_path / "data").mkdir(mode=0o755)
    collector = collect("exporters: {file: }")
    collector.post("/v1/traces", numbered([1]))
    files = list((tmp_path / "data").iterdir())
    assert {"agentcol.db-wal", "telemetry.jsonl", "pseudonym-key.json"} <= {file.name for file in files}
    assert [path.name for path in (tmp_path / "data", *files) if path.stat().st_mode & 0o077] == []


def test_a_second_collector_on_one_directory_is_refused(collect):
    first = collect("exporters: {file: }")
    with pytest.raises(StartError, match="another agentcol is using the data directory"):
        collect("exporters: {file: }")
    assert first.post("/v1/traces", numbered([1])).status == 200


def test_a_start_that_fails_leaves_nothing_open(collect, backend):
    taken = backend.url.removeprefix("http://")
    with pytest.raises(StartError, match=r"otlp: cannot listen .* already in use"):
        collect({"receivers": {"otlp": {"protocols": {"http": {"endpoint": taken}}}}, "exporters": {"file": None}})
    assert collect("exporters: {file: }").post("/v1/traces", numbered([1])).status == 200


def test_a_file_in_the_directorys_place_is_named(collect, tmp_path):
    (tmp_path / "data").touch()
    with pytest.raises(StartError, match=r"cannot use the data directory .*data"):
        collect("exporters: {file: }")


def test_a_directory_that_is_deleted_meanwhile_is_named_and_nothing_is_acknowledged(collect, tmp_path):
    collector = collect("exporters: {debug: }")
    shutil.rmtree(tmp_path / "data")
    assert collector.post("/v1/traces", numbered([1])).status == 503
    assert any("the data directory is gone" in problem for problem in collector.problems())


def test_pseudonyms_outlast_a_restart_and_differ_between_collectors_unless_they_share_the_key(backend, tmp_path):
    def pseudonym(directory, **service):
        config = sending(backend) | {"processors": {"redact": None}, "service": service}
        with InProcess(config, tmp_path / directory) as collector:
            collector.post("/v1/traces", numbered([1], "maria.keller@gmail.com"))
        return backend.spans[-1].attributes.get("text")

    first = pseudonym("a")
    assert first == pseudonym("a") == pseudonym("c", pseudonym_key=pseudonym_key(tmp_path / "a"))
    assert first != pseudonym("b")


@pytest.mark.parametrize(
    "content, message",
    [(b"", "is damaged"), (b"\xff{", "is damaged"), (b'{"version": 2}', "the later release")],
)
def test_a_key_that_cannot_be_read_is_not_silently_replaced(tmp_path, content, message):
    (tmp_path / "pseudonym-key.json").write_bytes(content)
    with pytest.raises(StartError, match=message):
        pseudonym_key(tmp_path)
