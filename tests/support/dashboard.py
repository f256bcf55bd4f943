"""A collector with the whole chain and a dashboard on a free port, and stories to tell it."""

import json
import re
import time
from contextlib import suppress
from html import unescape
from urllib.parse import urlsplit

from agentcol.collector.model.otlp.protobuf import encode
from agentcol.collector.model.records import Signal
from agentcol.collector.plugins.stats import Stat
from support.backend import eventually
from support.collector import CHAIN
from support.loopback import ask


def configuration(processors=None, **settings):
    chain = CHAIN["processors"] | (processors or {})
    return {"processors": chain, "exporters": {"dashboard": {"endpoint": "127.0.0.1:0", **settings}}}


class Visitor:
    def __init__(self, collector):
        self.collector = collector
        self.exporter = collector.collector.exporters["dashboard"]
        self.url = self.exporter.url

    def send(self, values, headers=None):
        response = self.collector.post("/v1/events", "\n".join(map(json.dumps, values)), headers=headers)
        assert response.status < 300, response.body

    def show(self, output):
        """Put what came out of a replay on the pages, with the times that it has."""
        for request in output.requests:
            for signal, field in ((Signal.TRACES, "resource_spans"), (Signal.LOGS, "resource_logs")):
                if hasattr(request, field):
                    self.collector.call(self.exporter.export(signal, request.SerializeToString()))

    def add(self, *spans):
        self.collector.call(self.exporter.export(Signal.TRACES, encode(Signal.TRACES, spans)))

    def request(self, path, headers=None, body=None):
        """The response, with its `html` and its visible `text`."""
        response = ask(urlsplit(self.url).netloc, "POST" if body else "GET", path, body, headers)
        response.html = response.body.decode()
        main = re.sub(r"<select.*?</select>", "", response.html.rpartition("data-live>")[2], flags=re.DOTALL)
        response.text = " ".join(unescape(re.sub(r"<[^>]*>", " ", main)).split())
        return response

    def text(self, path):
        response = self.request(path)
        assert response.status == 200, (path, response.text, self.collector.problems())
        return response.text

    def awaits(self, path, words):
        with suppress(AssertionError):
            eventually(lambda: words in self.request(path).text)
        text = self.text(path)
        assert words in text, text
        return text

    def settle(self):
        eventually(lambda: self.collector.stats.total(Stat.SENT) and not self.collector.stats.total(Stat.QUEUE_SIZE))

    def links(self, path):
        return [
            unescape(link).partition("#")[0] for link in re.findall(r'<a [^>]*href="(/[^"]*)"', self.request(path).html)
        ]

    def link(self, path, start):
        return next(link for link in self.links(path) if link.startswith(start))

    def crawl(self):
        """The HTML of each page that links lead to, with one of each kind of filter, span and unfolded text."""
        pages, pending, kinds = {}, ["/"], set()
        while pending:
            path = pending.pop()
            kind = re.sub(r"(state|span|at|trace|all)=[^&]*", r"\1", path)
            if path.startswith(("/usage", "/search")):
                kind = path.partition("=")[0]
            if kind not in kinds and not path.startswith("/api/"):
                kinds.add(kind)
                response = self.request(path)
                assert response.status == 200, (path, self.collector.problems())
                pages[path] = response.html
                pending += self.links(path)
        return pages


def story(agent, run, *events):
    start = time.time() - len(events) / 1000
    return [
        {"agent": agent, "run": run, "type": kind, "time": start + index / 1000, **fields}
        for index, (kind, fields) in enumerate(events)
    ]


def looping(agent="fixer", run="r-1", prompt="Make the tests pass", tool="pytest", result="1 failed"):
    call = ("tool", {"tool": tool, "arguments": {"path": result}, "result": result})
    model = (
        "model",
        {"model": "small-model", "input": prompt, "input_tokens": 1000, "output_tokens": 50, "cost_usd": 0.25},
    )
    return story(agent, run, ("turn.start", {"input": prompt}), model, *[call] * 6)


def finished(agent="writer", run="r-2", prompt="Write the notes", answer="Here they are"):
    model = ("model", {"model": "large-model", "input_tokens": 2000, "output_tokens": 100, "cost_usd": 1.5})
    return story(agent, run, ("turn.start", {"input": prompt}), model, ("turn.end", {"output": answer}))


def timed(agent, run, start, *events):
    """One a second."""
    return [each | {"time": start + index} for index, each in enumerate(story(agent, run, *events))]


def chat(agent, turns, start, first=1):
    """Turns of 14 events, each ending with an answer."""
    events = [
        event
        for turn in range(first, first + turns)
        for event in (
            ("turn.start", {"input": f"Question {turn}?"}),
            *(("tool", {"tool": f"step-{turn}-{n}!", "arguments": [turn, n], "result": "ok"}) for n in range(12)),
            ("turn.end", {"output": f"Answer {turn}."}),
        )
    ]
    return timed(agent, "r", start, *events)


def in_order(text, *phrases):
    for phrase in phrases:
        assert phrase in text, (phrase, text)
        text = text.partition(phrase)[2]
