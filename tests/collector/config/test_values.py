"""How one value is read, whatever the component."""

from pathlib import Path
from typing import Annotated, Any

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentcol.collector.config.convert import Converter
from agentcol.collector.config.document import parse
from agentcol.collector.config.problems import ConfigError, Problems
from agentcol.collector.config.types import ByteSize, Duration, Secret, Settings, doc, ignored
from agentcol.collector.model.records import Signal
from agentcol.collector.model.times import MINUTE


class Inner(Settings, frozen=True):
    port: int = 1

    def __post_init__(self):
        if self.port == 13:
            raise ValueError("13 is unlucky")


class Needy(Settings, frozen=True):
    endpoint: str


class Sample(Settings, frozen=True):
    text: str = "default"
    count: Annotated[int, doc("", ge=0)] = 7
    ratio: float = 0.5
    flag: bool = False
    limit: int | None = 5
    wait: Duration = Duration(1)
    size: ByteSize = ByteSize(1)
    token: Secret | None = None
    headers: dict[str, Secret] = msgspec.field(default_factory=dict)
    signals: tuple[Signal, ...] = ()
    sources: tuple[str, ...] = msgspec.field(default=(), name="from")
    path: Path | None = None
    optional: Inner | None = None
    inners: tuple[Inner, ...] = ()
    needy: Needy | None = None
    either: str | int | Inner = ""
    anything: Any = None
    workers: Annotated[int | None, ignored("there is one")] = None


def read(text, problems=None):
    problems = problems or Problems("c.yaml")
    sample = Converter(problems).struct(parse(text, problems), Sample, "")
    problems.raise_errors()
    return sample


def errors(text):
    with pytest.raises(ConfigError) as caught:
        read(text)
    return caught.value.problems


@pytest.mark.parametrize(
    ("text", "field", "expected"),
    [
        ("text: no", "text", "no"),
        ("text: 007", "text", "007"),
        ("text: 1.20", "text", "1.20"),
        ("text: 2026-07-24", "text", "2026-07-24"),
        ("text:", "text", "default"),
        ("text: ''", "text", ""),
        ("count: '12'", "count", 12),
        ("count: 10_000", "count", 10_000),
        ("ratio: 2", "ratio", 2.0),
        ("ratio: 1e3", "ratio", 1000.0),
        ("flag: Yes", "flag", True),
        ("flag: 'TRUE'", "flag", True),
        ("limit:", "limit", 5),
        ("limit: null", "limit", None),
        ("wait: 5 min", "wait", 5 * MINUTE),
        ("wait: 0", "wait", 0),
        ("size: 16 KiB", "size", 16384),
        ("size: 2048", "size", 2048),
        ("signals: [Traces, LOGS]", "signals", (Signal.TRACES, Signal.LOGS)),
        ("signals: traces", "signals", (Signal.TRACES,)),
        ("from: [a, 1]", "sources", ("a", "1")),
        ("path: a/b", "path", Path("a/b")),
        ("optional:", "optional", Inner()),
        ("inners: {port: 2}", "inners", (Inner(2),)),
        ("either: 3", "either", 3),
        ("either: '3'", "either", "3"),
        ("either: {port: 2}", "either", Inner(2)),
        ("anything: [1, '1', 1.5, true, no, {a: null}]", "anything", [1, "1", 1.5, True, "no", {"a": None}]),
        ("inners: [&a {port: 2}, {<<: *a}, {<<: *a, port: 3}]", "inners", (Inner(2), Inner(2), Inner(3))),
    ],
)
def test_the_fields_type_says_how_a_value_is_read(text, field, expected):
    assert getattr(read(text), field) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("cuont: 1", "unknown key `cuont`; did you mean `count`?"),
        ("optional: {zzz: 1}", "optional: unknown key `zzz`; expected one of: port"),
        ("optional: {port:1}", "optional: `port:` needs a space after its colon"),
        ("count: 1.5", "count: expected a whole number"),
        ("count: -1", "count: expected a whole number >= 0"),
        ("ratio: .inf", "ratio: expected a number"),
        ("flag: maybe", "flag: expected true or false"),
        ("text: [a]", "text: expected text"),
        ("optional: on", "optional: expected a mapping"),
        ("wait: 30", "wait: expected a duration with its unit, such as 30s, 5m or 1h30m"),
        ("signals: [logs, trace]", "signals[1]: unknown value; did you mean `traces`?"),
        ("optional: {port: 13}", "optional: 13 is unlucky"),
        ("needy:", "needy: `endpoint` must be set"),
        ("needy: {endpoint: }", "needy: `endpoint` must be set"),
        ("text: ${env:1x}", "expected `${env:NAME}` or `${env:NAME:-default}`; write `$$` for a plain `$`"),
        ("text: ${vault:x}", "`${vault:...}` is not supported; use `env` or `file`"),
        ("text: ${file:/no/such}", "cannot read the file of `${file:...}`: No such file or directory"),
    ],
)
def test_a_fault_is_named(text, expected):
    assert errors(text) == [f"c.yaml:1: {expected}"]


def test_every_fault_is_told_with_its_own_line():
    found = errors("count: x\ninners:\n  - port: 1\n  - port: y\n  - prot: 2\n\nflag: 1\ncount: 2\n")
    assert [int(problem.split(":")[1]) for problem in found] == [1, 4, 5, 7, 8]
    assert found[-1] == "c.yaml:8: `count` is already set on line 1"


@pytest.mark.parametrize(
    ("text", "field", "expected"),
    [
        ("text: ${env:WORD}", "text", "word"),
        ("text: a${WORD}b${env:WORD}", "text", "awordbword"),
        ("text: $WORD", "text", "$WORD"),
        ("text: $${env:WORD}", "text", "${env:WORD}"),
        ("text: $$${env:WORD}", "text", "$word"),
        ("text: ${env:UNSET:-http://h:1}", "text", "http://h:1"),
        ("text: ${UNSET:-x}", "text", "x"),
        ("text: ${env:UNSET:-${env:WORD}}", "text", "word"),
        ("text: <${env:EMPTY:-unused}>", "text", "<>"),
        ("text: ${env:ODD}", "text", "a: [${WORD} $$ #"),
        ("text: ${env:NULL}", "text", "null"),
        ("text: ${env:NUMBER}", "text", "012"),
        ("count: ${env:NUMBER}", "count", 12),
        ("count: ${env:EMPTY}", "count", 7),
        ("anything: '${env:NUMBER}'", "anything", 12),
        ("from: ${env:LIST}", "sources", ("a", "${WORD}")),
        ("from: ${env:WORD}", "sources", ("word",)),
        ("optional: ${env:MAP}", "optional", Inner(4)),
    ],
)
def test_references(monkeypatch, text, field, expected):
    monkeypatch.delenv("UNSET", raising=False)
    variables = {"WORD": "word", "EMPTY": "", "NUMBER": "012", "NULL": "null", "ODD": "a: [${WORD} $$ #"}
    for name, value in (variables | {"LIST": "[a, '${WORD}']", "MAP": "{port: 4}"}).items():
        monkeypatch.setenv(name, value)
    assert getattr(read(text), field) == expected


def test_a_file_gives_its_text_without_the_last_line_end(tmp_path):
    (tmp_path / "key").write_bytes(b"\xef\xbb\xbfs3cret\r\n")
    assert read(f"token: ${{file:{tmp_path}/key}}").token.reveal() == "s3cret"


def test_an_unset_variable_and_an_ignored_key_are_each_told_once(monkeypatch):
    monkeypatch.delenv("UNSET", raising=False)
    problems = Problems("c.yaml")
    read("text: ${UNSET}\ntoken: ${UNSET}\nworkers: 3", problems)
    assert problems.warnings() == [
        "c.yaml:1: warning: the environment variable UNSET is not set, so its value is empty",
        "c.yaml:3: warning: `workers` has no effect: there is one",
    ]


_KEYS = st.sampled_from([field.encode_name for field in msgspec.structs.fields(Sample)] + ["port", "endpoint"])
_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text("a1 .-${}:~/e", max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_KEYS, inner, max_size=3),
    max_leaves=6,
)


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.dictionaries(_KEYS, _VALUES, max_size=3))
def test_any_value_anywhere_is_read_or_refused(document):
    problems = Problems("c.yaml")
    sample = Converter(problems).struct(parse(msgspec.json.encode(document), problems), Sample, "")
    assert (sample is None) == (problems.error_count() > 0)
