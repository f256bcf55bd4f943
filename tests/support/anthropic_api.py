"""A scripted Anthropic Messages API on loopback."""

import json

from support.loopback import event_stream
from support.model_apis import ScriptedApi

INPUT_TOKENS, CACHED_TOKENS, OUTPUT_TOKENS = 100, 1000, 20


class AnthropicApi(ScriptedApi):
    """Each step of the script is a reply's text, or a shell command to ask for as `{"command": ...}`.

    Any other call is `{"tool": ..., "arguments": ...}`.
    """

    route = "/v1/messages"

    def __init__(self, script):
        super().__init__(script)
        self.prompts = []
        """The messages of each scripted call, as JSON."""

    def is_scripted(self, request):
        """The client's own side calls, such as for a title, offer no tools."""
        return bool(request.json.get("tools"))

    def respond(self, request, step):
        if self.is_scripted(request):
            self.prompts.append(json.dumps(request.json["messages"]))
        return event_stream(_stream(request.json["model"], step, self.calls), {"request-id": f"req_mock{self.calls}"})


def _stream(model, step, number):
    if isinstance(step, str):
        block, delta, reason = {"type": "text", "text": ""}, {"type": "text_delta", "text": step}, "end_turn"
    else:
        block = {"type": "tool_use", "id": f"toolu_mock{number}", "name": step.get("tool", "Bash"), "input": {}}
        delta, reason = (
            {"type": "input_json_delta", "partial_json": json.dumps(step.get("arguments", step))},
            "tool_use",
        )
    usage = {"input_tokens": INPUT_TOKENS, "cache_read_input_tokens": CACHED_TOKENS, "output_tokens": 1}
    message = {"id": f"msg_mock{number}", "type": "message", "role": "assistant", "model": model, "content": []}
    return [
        {"type": "message_start", "message": message | {"usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": OUTPUT_TOKENS}},
        {"type": "message_stop"},
    ]
