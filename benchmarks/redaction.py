"""How much the redactor removes, how much it harms, and how fast it is, in CPU time.

python benchmarks/redaction.py            the generated corpus, speed and the worst cases; exits 1 on a missed target
python benchmarks/redaction.py PATH...    every finding in those files and folders, to be read
"""

import json
import sys
import time
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from agentcol.collector.agents.hashing import Hasher
from agentcol.processors.redact.config import RedactConfig
from agentcol.processors.redact.redactor import Redactor
from support import planted

SEED = 2026
MEGABYTE = 10**6
SENTENCES = [
    "I will read the failing test first, then look at how the cart computes its total.",
    "def total(items):\n    return sum(item.price * item.count for item in items)",
    'export function render(props) {\n  return format(props.title, { width: 80, style: "plain" });\n}',
    "The build finished without warnings, and all tests in the checkout module passed.",
    "drwxr-xr-x  5 root root  4096 Dec 25 10:02 src",
    "注文の合計金額を確認して、テストをもう一度実行します。",
    "Rounding happens twice, once for each line and once for the order, which explains the missing cent.",
    "INFO worker started, waiting for jobs on the default queue",
]
HOSTILE_UNITS = [
    "a", "1", "4", "\\", '"', '\\"', "%", "%41", "\\u0041", "\uff14", "@", "a@", "a@a.", "a@b.co ", "a.", "1.",
    "4 ", "4-", "+1", "+1 ", "+49 1 ", "4111 ", "1.1.1.1 ", "2001:", "2001::a ", "DE44", "de44 1111 ", "1...", "0",
    "03-1-", "key=", "token=", "password=", "password:a1 ", "password ", "pw=(", 'pw="', "pw='a", "token is 1 ",
    "secret>", "pw=%41", "://a:", "://a:a@", "://a:%41", "/home/", "/home/a ", "\\Users\\", "-home-a", "eyJ",
    "eyJaaaaaaaa.", "sk-", "sk-aaaaaa ", "AKIA", "bearer ", "cookie:a=", "mysql ", " -u a:", "phone 1", "cvv ",
    "ssn ", "個人番号", "[a:00000000]", "[4111111111111111,", '{"pw":12345678,',
    "first_name:", '"name":"Al Bo",', "Name: Al\n", "dob 1", "address: ", "1 Al St ", "Al Street ", "rue a ", "apt 1 ",
    "at 1 Abc ", "a 1, Abc", "丁目", "東京都1-1", "email,", "dob,a\n", "Mr. ", "Mr. Al ", "call 1234567 ",
    "kind: Secret\n", "data:\n a: b\nkind: Secret\n", "senha ", "2345 2345 2345 ", "phone|", "card 1111 1111 ",
]  # fmt: skip


def redactor():
    return Redactor(RedactConfig(), Hasher(b"benchmark"))


def accuracy():
    cases = list(planted.corpus(SEED, 40_000))
    redact = redactor().redact
    failed = [case for case in cases if not case.holds(redact)]
    missed = Counter(case.kind for case in failed if case.value)
    damaged = Counter(case.kind for case in failed if not case.value)
    half = len(cases) // 2
    removed, harmed = 100 - 100 * missed.total() / half, 100 * damaged.total() / half
    yield f"values removed, of {half}; missed: {dict(missed)}", f"{removed:.2f}%", removed >= 99
    yield f"look-alikes damaged, of {half}: {dict(damaged)}", f"{harmed:.2f}%", harmed <= 0.5


def agent_text(r, look_alikes, values):
    """2 KB of a message in JSON. No two are alike, so remembering results does not help."""
    lines = [r.choice(list(planted.LOOK_ALIKES.values()))(r) for _ in range(look_alikes)]
    lines += [planted.value_case(r).plain for _ in range(values)]
    while sum(len(line.encode()) + 2 for line in lines) < 1950:
        lines.append(f"{r.choice(SENTENCES)} # {r.randrange(10_000)}")
    r.shuffle(lines)
    return json.dumps({"role": "tool", "content": "\n".join(lines)}, ensure_ascii=False).encode()


def speed():
    for name, look_alikes, values, target in [
        ("clean", 0, 0, 150),
        ("clean, with a look-alike each", 1, 0, 50),
        ("with a value and a look-alike each", 1, 1, 10),
        ("with three values and three look-alikes each", 3, 3, None),
    ]:
        r = planted.Chance(SEED)
        texts = [agent_text(r, look_alikes, values) for _ in range(5000)]
        seconds = min(timed([texts[start : start + 50] for start in range(0, len(texts), 50)]) for _ in range(7))
        rate = sum(map(len, texts)) / MEGABYTE / seconds
        yield f"2 KB strings, {name}", f"{rate:.0f} MB/s", target is None or rate >= target


def timed(batches):
    fresh = redactor()
    fresh.redact("warm up")
    started = time.process_time()
    for batch in batches:
        fresh.redact_all(set(batch))
    return time.process_time() - started


def hostile_texts():
    r = planted.Chance(SEED)
    begin = "-----BEGIN PRIVATE" + " KEY-----"
    for unit in [*HOSTILE_UNITS, begin, begin + "A" * 40, "END PRIVATE KEY "]:
        yield repr(unit), (unit * (MEGABYTE // len(unit.encode()))).encode()
    # Short values, all different, so that no cache helps.
    for form in ("pw={}1 ", 'pw="{}" ', "/home/{} ", "{}@b.co ", '"secret":"{}a1",', "key: {} ", "://a:{}@b "):
        yield repr(form), "".join(form.format(r.of(planted.ALNUM, 4)) for _ in range(130_000)).encode()[:MEGABYTE]
    yield "addresses", " ".join(".".join(r.of("123456789", 4)) for _ in range(125_000)).encode()
    coloured = (f"\x1b[1m{'.'.join(r.of('123456789', 4))}," for _ in range(MEGABYTE // 12))
    yield "coloured addresses", "".join(coloured).encode()
    yield "base64", r.base64(MEGABYTE * 3 // 4).encode()
    yield "random digits", r.of("0123456789 -.+", MEGABYTE).encode()
    yield "the corpus", "\n".join(case.text for case in planted.corpus(SEED, 20_000)).encode()[:MEGABYTE]


def worst_case():
    times = {name: timed([[text]]) for name, text in hostile_texts()}
    worst = max(times, key=times.get)
    yield f"the slowest of {len(times)} hostile 1 MB strings ({worst})", f"{times[worst]:.2f} s", times[worst] < 10


def list_findings(paths):
    finder = redactor().finder
    files = [file for path in map(Path, paths) for file in (sorted(path.rglob("*")) if path.is_dir() else [path])]
    kinds, size, seconds = Counter(), 0, 0
    for file in filter(Path.is_file, files):
        text = file.read_bytes()
        if b"\0" in text:
            continue
        started = time.process_time()
        findings = [each for reading in finder.find([text]).values() for each in reading.findings]
        size, seconds = size + len(text), seconds + time.process_time() - started
        for start, end, _, kind, _ in {finding[:2]: finding for finding in reversed(findings)}.values():
            kinds[kind] += 1
            parts = text[max(0, start - 40) : start], text[start:end][:60], text[end : end + 16]
            print(kind, *(repr(part)[2:-1] for part in parts), file, sep="\t")
    print(f"{size / MEGABYTE:.0f} MB at {size / MEGABYTE / seconds:.0f} MB/s: {dict(kinds)}", file=sys.stderr)


def main():
    if sys.argv[1:]:
        return list_findings(sys.argv[1:])
    started = time.process_time()
    redactor().redact("")
    print(f"{time.process_time() - started:8.2f} s  compiling the triggers")
    results = [*accuracy(), *speed(), *worst_case()]
    for name, figure, is_met in results:
        print(f"{figure:>10}  {name}{'' if is_met else '  MISSES ITS TARGET'}")
    return not all(is_met for _, _, is_met in results)


if __name__ == "__main__":
    sys.exit(main())
