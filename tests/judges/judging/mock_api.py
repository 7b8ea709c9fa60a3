"""A server on loopback that stands in for Anthropic's Messages API and OpenAI's Responses API."""

import json
import threading
import uuid
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

from judging.content import Json


class MockApi(ThreadingHTTPServer):
    """Serves for the length of a `with` block. A subclass decides what the model says."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), MockHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.shutdown()
        self.server_close()

    def answer(self, request: Json) -> list[Json]:
        """The reply, as blocks of the Messages API. An empty list refuses the request as too long."""
        raise NotImplementedError

    def reported_tokens(self, request: bytes) -> int:
        """The usage that the client is told of, which decides when it compacts."""
        return len(request) // 4


class AcknowledgingApi(MockApi):
    """Answers every request with a line of text, and keeps the request."""

    def __init__(self) -> None:
        super().__init__()
        self.requests: list[Json] = []

    def answer(self, request: Json) -> list[Json]:
        self.requests.append(request)
        return [{"type": "text", "text": "Acknowledged."}]

    def reported_tokens(self, request: bytes) -> int:
        return 1


class MockHandler(BaseHTTPRequestHandler):
    server: MockApi

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_POST(self) -> None:
        raw = self.rfile.read(int(self.headers.get("content-length", 0)))
        route = self.path.partition("?")[0]
        if route == "/v1/messages/count_tokens":
            self._send(200, json.dumps({"input_tokens": len(raw) // 4}))
            return
        if route not in ("/v1/messages", "/v1/responses"):
            self.send_error(404)
            return
        request = json.loads(raw)
        tokens = self.server.reported_tokens(raw)
        blocks = self.server.answer(request)
        if not blocks:
            message = f"prompt is too long: {tokens} tokens > {tokens * 9 // 10}"
            error = {"type": "invalid_request_error", "message": message}
            self._send(400, json.dumps({"type": "error", "error": error}))
        elif route == "/v1/responses":
            self._stream(responses_events(request["model"], blocks, tokens))
        elif request.get("stream"):
            self._stream(messages_events(request["model"], blocks, tokens))
        else:
            ending = {"content": blocks, "stop_reason": "end_turn", "stop_sequence": None}
            self._send(200, json.dumps(empty_message(request["model"], blocks, tokens) | ending))

    def _stream(self, events: Iterator[Json]) -> None:
        body = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
        self._send(200, body, "text/event-stream")

    def _send(self, status: int, body: str, content_type: str = "application/json") -> None:
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())


def empty_message(model: str, blocks: list[Json], tokens: int) -> Json:
    """A message of the Messages API with the usage of these blocks, but without them."""
    usage = {"input_tokens": tokens, "output_tokens": len(json.dumps(blocks)) // 4}
    message = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant", "model": model}
    return {**message, "content": [], "usage": usage}


def messages_events(model: str, blocks: list[Json], tokens: int) -> Iterator[Json]:
    message = empty_message(model, blocks, tokens)
    yield {"type": "message_start", "message": message}
    for index, block in enumerate(blocks):
        if block["type"] == "text":
            start = {**block, "text": ""}
            delta = {**block, "type": "text_delta"}
        elif block["type"] == "thinking":
            start = {**block, "signature": ""}
            delta = {"type": "signature_delta", "signature": uuid.uuid4().hex}
        else:
            start = {**block, "id": f"toolu_{uuid.uuid4().hex[:24]}", "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    stop = "tool_use" if blocks[-1]["type"] == "tool_use" else "end_turn"
    yield {"type": "message_delta", "delta": {"stop_reason": stop, "stop_sequence": None}, "usage": message["usage"]}
    yield {"type": "message_stop"}


def responses_item(block: Json) -> Json:
    """A block of the Messages API, in the form of the Responses API."""
    if block["type"] == "tool_use":
        call_id = f"call_{uuid.uuid4().hex[:24]}"
        return {
            "type": "function_call",
            "call_id": call_id,
            "name": block["name"],
            "arguments": json.dumps(block["input"]),
        }
    text = {**block, "type": "output_text", "annotations": []}
    return {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant", "content": [text]}


def responses_events(model: str, blocks: list[Json], tokens: int) -> Iterator[Json]:
    response = {"id": f"resp_{uuid.uuid4().hex}", "object": "response", "created_at": 0, "model": model}
    yield {"type": "response.created", "response": {**response, "status": "in_progress", "output": []}}
    items = [responses_item(block) for block in blocks]
    for index, item in enumerate(items):
        yield {"type": "response.output_item.added", "output_index": index, "item": item}
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    output = len(json.dumps(blocks)) // 4
    usage = {"input_tokens": tokens, "output_tokens": output, "total_tokens": tokens + output}
    yield {
        "type": "response.completed",
        "response": {**response, "status": "completed", "output": items, "usage": usage},
    }
