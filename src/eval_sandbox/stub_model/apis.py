"""The three model APIs that the hosts speak: how to read a request and stream an answer."""

import json
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

from eval_sandbox.stub_model.messages import Act, Json, Request, Say, strings_in

INPUT, CACHED, OUTPUT, REASONING = 420, 300, 40, 7
"""The tokens reported for each answer. Input includes cached, and output includes reasoning."""


class Api(ABC):
    @abstractmethod
    def read(self, request: Request) -> None:
        """Fill in the request's conversation and tools from its body."""

    @abstractmethod
    def events(self, request: Request, acts: Sequence[Act]) -> Iterator[Json]:
        """Yield the server-sent events of one answer."""

    @abstractmethod
    def error(self, status: int) -> Json:
        """Return the fields by which this API names an HTTP error."""


def _new_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex[:16]}"


def _blocks(content: Any) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def _text_of(content: Any) -> str:
    return "\n".join(block.get("text", "") for block in _blocks(content))


class AnthropicMessages(Api):
    def read(self, request: Request) -> None:
        request.tools = [tool["name"] for tool in request.body.get("tools", [])]
        for message in request.body["messages"]:
            request.turn += message["role"] == "assistant"
            for block in _blocks(message["content"]) if message["role"] == "user" else ():
                request.images += block["type"] == "image"
                if block["type"] == "text":
                    request.prompts.append(block["text"])
                elif block["type"] == "tool_result":
                    request.results.append(_text_of(block.get("content")))

    def events(self, request: Request, acts: Sequence[Act]) -> Iterator[Json]:
        usage = {
            "input_tokens": INPUT - CACHED - 20,
            "cache_creation_input_tokens": 20,
            "cache_read_input_tokens": CACHED,
            "output_tokens": 1,  # as in the real API, the true count arrives at the end
        }
        message: Json = {"id": _new_id("msg"), "type": "message", "role": "assistant"}
        message |= {"content": [], "model": request.body["model"], "stop_reason": None}
        yield {"type": "message_start", "message": {**message, "usage": usage}}
        stop = "end_turn"
        for index, act in enumerate(acts):
            if isinstance(act, Say):
                block: Json = {"type": "text", "text": ""}
                delta = {"type": "text_delta", "text": act.text}
            else:
                block = {"type": "tool_use", "id": _new_id("toolu"), "name": act.tool, "input": {}}
                delta = {"type": "input_json_delta", "partial_json": json.dumps(act.args)}
                stop = "tool_use"
            yield {"type": "content_block_start", "index": index, "content_block": block}
            yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        end = {"delta": {"stop_reason": stop}, "usage": {"output_tokens": OUTPUT}}
        yield {"type": "message_delta", **end}
        yield {"type": "message_stop"}

    def error(self, status: int) -> Json:
        kinds = {401: "authentication_error", 429: "rate_limit_error", 529: "overloaded_error"}
        return {"type": kinds.get(status, "invalid_request_error")}


class OpenAiResponses(Api):
    def read(self, request: Request) -> None:
        offered, answering = list(request.body.get("tools", [])), False
        for item in request.body["input"]:
            kind = item.get("type", "message")
            from_model = item.get("role") == "assistant" or kind.endswith("_call")
            request.turn += from_model and not answering
            answering = from_model
            offered += item.get("tools", [])
            if kind.endswith("_call_output"):
                request.results.append(_text_of(item["output"]))
            for block in _blocks(item["content"]) if item.get("role") == "user" else ():
                request.images += block["type"] == "input_image"
                request.prompts += [block["text"]] if "text" in block else []
        tools = (tool for group in offered for tool in group.get("tools", [group]))
        request.tools = [tool.get("name", tool.get("type")) for tool in tools]

    def events(self, request: Request, acts: Sequence[Act]) -> Iterator[Json]:
        response: Json = {"id": _new_id("resp"), "object": "response"}
        yield {"type": "response.created", "response": response}
        items = [self._item(act) for act in acts]
        for index, item in enumerate(items):
            yield {"type": "response.output_item.added", "output_index": index, "item": item}
            yield {"type": "response.output_item.done", "output_index": index, "item": item}
        usage = {
            "input_tokens": INPUT,
            "input_tokens_details": {"cached_tokens": CACHED},
            "output_tokens": OUTPUT,
            "output_tokens_details": {"reasoning_tokens": REASONING},
            "total_tokens": INPUT + OUTPUT,
        }
        response = {**response, "status": "completed", "output": items, "usage": usage}
        yield {"type": "response.completed", "response": response}

    def error(self, status: int) -> Json:
        return {}

    def _item(self, act: Act) -> Json:
        if isinstance(act, Say):
            text = [{"type": "output_text", "text": act.text, "annotations": []}]
            return {"type": "message", "id": _new_id("msg"), "role": "assistant", "content": text}
        item = {"call_id": _new_id("call"), "name": act.tool}
        if act.namespace:
            item["namespace"] = act.namespace
        if isinstance(act.args, str):
            return {**item, "type": "custom_tool_call", "id": _new_id("ctc"), "input": act.args}
        arguments = json.dumps(act.args)
        return {**item, "type": "function_call", "id": _new_id("fc"), "arguments": arguments}


class GoogleGenerateContent(Api):
    def read(self, request: Request) -> None:
        # With a Google login, both the request and the answer are wrapped in one more object.
        request.body = body = request.body.get("request", request.body)
        groups = (group.get("functionDeclarations", []) for group in body.get("tools", []))
        request.tools = [tool["name"] for group in groups for tool in group]
        for content in body.get("contents", []):
            request.turn += content["role"] == "model"
            for part in content["parts"] if content["role"] == "user" else ():
                request.images += "inlineData" in part
                if "text" in part:
                    request.prompts.append(part["text"])
                elif "functionResponse" in part:
                    response = part["functionResponse"]["response"]
                    request.results.append("\n".join(strings_in(response)))

    def events(self, request: Request, acts: Sequence[Act]) -> Iterator[Json]:
        parts = [
            {"text": act.text}
            if isinstance(act, Say)
            else {"functionCall": {"name": act.tool, "args": act.args}}
            for act in acts
        ]
        usage = {
            "promptTokenCount": INPUT,
            "cachedContentTokenCount": CACHED,
            "candidatesTokenCount": OUTPUT - REASONING,
            "thoughtsTokenCount": REASONING,
            "totalTokenCount": INPUT + OUTPUT,
        }
        candidate = {"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}
        chunk: Json = {"candidates": [candidate], "usageMetadata": usage}
        yield {"response": chunk} if "v1internal" in request.path else chunk

    def error(self, status: int) -> Json:
        kinds = {401: "UNAUTHENTICATED", 429: "RESOURCE_EXHAUSTED", 503: "UNAVAILABLE"}
        return {"code": status, "status": kinds.get(status, "INVALID_ARGUMENT")}


_BY_PATH_END: dict[str, Api] = {
    "/messages": AnthropicMessages(),
    "/responses": OpenAiResponses(),
    ":streamGenerateContent": GoogleGenerateContent(),
}


def api_at(path: str) -> Api | None:
    """Return the API that asks for a model's answer at this path, if any does."""
    return next((api for end, api in _BY_PATH_END.items() if path.endswith(end)), None)
