"""A model API on loopback that plays the stories of the live framework tests."""

import json
import re
from collections import Counter

from support.loopback import LoopbackServer, Message, event_stream

INPUT, CACHED, OUTPUT, REASONING = 1100, 1000, 20, 5
ANSWER, REFUSAL = "The walrus has shipped.", 400

# For each story, its turns. A turn lists the model's replies: an answer, a status, or tool calls with their argument.
STORIES = {
    "streamed": [[[("lookup", "1")], ANSWER], [[("lookup", "2"), ("lookup", "3")], ANSWER], [ANSWER]],
    "loop": [[*[[("charge", "4")]] * 6, ANSWER]],
    "refused": [[REFUSAL]],
    "private": [[*([("lookup", str(order))] for order in range(5, 11)), ANSWER]],
}


class StoryApi(LoopbackServer):
    """OpenAI's chat completions and Gemini's API. The latest prompt names its story and turn."""

    def __init__(self):
        super().__init__()
        self.asked = Counter()

    def answer(self, request):
        story, turn = re.findall(r"walrus (\w+) (\d)", request.body.decode())[-1]
        replies = STORIES[story][int(turn)]
        reply = replies[min(self.asked[story, turn], len(replies) - 1)]
        self.asked[story, turn] += 1
        if reply == REFUSAL:
            return _json({"error": {"code": REFUSAL, "message": "The request is too long."}}, REFUSAL)
        return (self._gemini if "enerateContent" in request.path else self._openai)(request, reply)

    def _openai(self, request, reply):
        asked, number = request.json, self.asked.total()
        tools = {
            re.sub(".*-", "", name): name for each in asked.get("tools") or () for name in [each["function"]["name"]]
        }
        calls = [] if reply == ANSWER or not tools else [(tools[tool], {"order": order}) for tool, order in reply]
        if not calls and "final_answer" in tools:
            calls = [("final_answer", {"answer": ANSWER})]
        message = {"role": "assistant", "content": None if calls else ANSWER}
        for n, (name, arguments) in enumerate(calls):
            call = {"index": n, "id": f"call_{number}_{n}", "type": "function"}
            message.setdefault("tool_calls", []).append(
                call | {"function": {"name": name, "arguments": json.dumps(arguments)}}
            )
        usage = {"prompt_tokens": INPUT, "completion_tokens": OUTPUT, "total_tokens": INPUT + OUTPUT}
        usage["prompt_tokens_details"] = {"cached_tokens": CACHED}
        usage["completion_tokens_details"] = {"reasoning_tokens": REASONING}
        head = {"id": f"chatcmpl-{number}", "created": 1, "model": asked["model"]}
        end = {"index": 0, "finish_reason": "tool_calls" if calls else "stop"}
        if not asked.get("stream"):
            return _json(head | {"object": "chat.completion", "choices": [end | {"message": message}], "usage": usage})
        deltas = [message | {"tool_calls": [call]} for call in message.get("tool_calls", ())] or [message]
        choices = [*({"index": 0, "delta": delta, "finish_reason": None} for delta in deltas), end | {"delta": {}}]
        chunks = [*({"choices": [choice]} for choice in choices), {"choices": [], "usage": usage}]
        return event_stream([*(head | {"object": "chat.completion.chunk"} | chunk for chunk in chunks), "[DONE]"])

    def _gemini(self, request, reply):
        calls = () if reply == ANSWER else reply
        parts = [{"functionCall": {"name": tool, "args": {"order": order}}} for tool, order in calls] or [
            {"text": ANSWER}
        ]
        usage = {"promptTokenCount": INPUT, "cachedContentTokenCount": CACHED, "thoughtsTokenCount": REASONING}
        usage |= {"candidatesTokenCount": OUTPUT - REASONING, "totalTokenCount": INPUT + OUTPUT}
        body = {
            "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
            "usageMetadata": usage,
        }
        return event_stream([body]) if "stream" in request.path else _json(body)


def _json(body, status=200):
    return Message(json.dumps(body).encode(), {"Content-Type": "application/json"}, status)
