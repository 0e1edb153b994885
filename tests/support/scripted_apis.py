"""The three model APIs that the hosts speak: reading a request, and streaming an answer."""

import json
import re
import shlex
import uuid

from tests.support.scripted_turns import Call, Load, Mcp, Read, Request, Say, Shell, Write, strings

INPUT, CACHED, OUTPUT, REASONING = 420, 300, 40, 7
"""Tokens of each answer. The input includes the cached ones, and the output the reasoning."""


def new_id(prefix):
    return f"{prefix}_{uuid.uuid4().hex[:16]}"


def blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def text_of(content):
    return "\n".join(block.get("text", "") for block in blocks(content))


def skill_file(request, skill):
    """Where the request says that the skill is; for one not on offer, a path to nothing."""
    name = re.escape(skill)
    in_pi = rf"<name>{name}</name>.*?<location>(.*?)</location>"
    in_codex = rf"^- {name}\b[^\n]*\(file: ([^\n]*SKILL\.md)\)"
    found = re.search(f"{in_pi}|{in_codex}", request.text, re.DOTALL | re.MULTILINE)
    path = (found[1] or found[2]) if found else f".agents/skills/{skill}/SKILL.md"
    alias, _, rest = path.partition("/")
    root = re.search(rf"^- `{re.escape(alias)}` = `(.*)`", request.text, re.MULTILINE)
    return f"{root[1]}/{rest}" if root else path


def pi_call(request, act):
    match act:
        case Load(skill):
            return Call("read", {"path": skill_file(request, skill)})
        case Read(path):
            return Call("read", {"path": path})
        case Write(path, content):
            return Call("write", {"path": path, "content": content})
        case Shell(command):
            return Call("bash", {"command": command})
    return act


class Anthropic:
    @staticmethod
    def read(path, headers, body):
        request = Request("claude", path, headers, body)
        request.tools = [tool["name"] for tool in body.get("tools", [])]
        for message in body["messages"]:
            request.turn += message["role"] == "assistant"
            for block in blocks(message["content"]) if message["role"] == "user" else ():
                request.images += block["type"] == "image"
                if block["type"] == "text":
                    request.prompts.append(block["text"])
                elif block["type"] == "tool_result":
                    request.results.append(text_of(block.get("content")))
        return request

    @staticmethod
    def call(act):
        match act:
            case Load(skill):
                return Call("Skill", {"skill": skill})
            case Read(path):
                return Call("Read", {"file_path": path})
            case Write(path, content):
                return Call("Write", {"file_path": path, "content": content})
            case Shell(command):
                return Call("Bash", {"command": command})
            case Mcp(server, tool, args):
                return Call(f"mcp__{server}__{tool}", args)
        return act

    @classmethod
    def events(cls, request, acts):
        # As in the real API, the true output count arrives only at the end.
        usage = {
            "input_tokens": INPUT - CACHED - 20,
            "cache_creation_input_tokens": 20,
            "cache_read_input_tokens": CACHED,
            "output_tokens": 1,
        }
        message = {"id": new_id("msg"), "type": "message", "role": "assistant", "content": []}
        message |= {"model": request.body["model"], "stop_reason": None, "usage": usage}
        yield {"type": "message_start", "message": message}
        stop = "end_turn"
        if "bash" in request.tools:  # Pi speaks this API too
            acts = [pi_call(request, act) for act in acts]
        for index, act in enumerate(map(cls.call, acts)):
            if isinstance(act, Say):
                block = {"type": "text", "text": ""}
                delta = {"type": "text_delta", "text": act.text}
            else:
                block = {"type": "tool_use", "id": new_id("toolu"), "name": act.tool, "input": {}}
                delta = {"type": "input_json_delta", "partial_json": json.dumps(act.args)}
                stop = "tool_use"
            yield {"type": "content_block_start", "index": index, "content_block": block}
            yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        end = {"delta": {"stop_reason": stop}, "usage": {"output_tokens": OUTPUT}}
        yield {"type": "message_delta", **end}
        yield {"type": "message_stop"}

    @staticmethod
    def error(status):
        kinds = {401: "authentication_error", 429: "rate_limit_error", 529: "overloaded_error"}
        return {"type": kinds.get(status, "invalid_request_error")}


class Responses:
    """Codex and Pi."""

    @staticmethod
    def read(path, headers, body):
        host = "codex" if "codex" in headers.get("originator", "") else "pi"
        request = Request(host, path, headers, body)
        offered, answering = list(body.get("tools", [])), False
        for item in body["input"]:
            kind = item.get("type", "message")
            from_model = item.get("role") == "assistant" or kind.endswith("_call")
            request.turn += from_model and not answering
            answering = from_model
            offered += item.get("tools", [])
            if kind.endswith("_call_output"):
                request.results.append(text_of(item["output"]))
            for block in blocks(item["content"]) if item.get("role") == "user" else ():
                request.images += block["type"] == "input_image"
                request.prompts += [block["text"]] if "text" in block else []
        inner = (tool for group in offered for tool in group.get("tools", [group]))
        request.tools = [tool.get("name", tool.get("type")) for tool in inner]
        return request

    @staticmethod
    def call(request, act):
        if request.host == "pi":
            return pi_call(request, act)
        if isinstance(act, Load):
            act = Read(skill_file(request, act.skill))
        match act:
            case Read(path):
                call = Call("exec_command", {"cmd": f"cat {shlex.quote(path)}"})
            case Write(path, content):
                lines = "".join(f"+{line}\n" for line in content.splitlines())
                patch = f"*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch"
                call = Call("apply_patch", patch)
            case Shell(command):
                call = Call("exec_command", {"cmd": command, "yield_time_ms": 30000})
            case Mcp(server, tool, args):
                call = Call(tool, args, f"mcp__{server}")
            case _:
                return act
        if "exec" not in request.tools:
            return call
        name = "__".join(filter(None, (call.namespace, call.tool))).replace("-", "_")
        script = f"const r = await tools.{name}({json.dumps(call.args)});"
        script += "text(typeof r?.output == 'string' ? r.output : r)"
        return Call("exec", '// @exec: {"yield_time_ms": 60000}\n' + script)

    @classmethod
    def item(cls, request, act):
        act = cls.call(request, act)
        if isinstance(act, Say):
            content = [{"type": "output_text", "text": act.text, "annotations": []}]
            return {"type": "message", "id": new_id("msg"), "role": "assistant", "content": content}
        item = {"call_id": new_id("call"), "name": act.tool}
        if act.namespace:
            item["namespace"] = act.namespace
        if isinstance(act.args, str):
            return {**item, "type": "custom_tool_call", "id": new_id("ctc"), "input": act.args}
        arguments = json.dumps(act.args)
        return {**item, "type": "function_call", "id": new_id("fc"), "arguments": arguments}

    @classmethod
    def events(cls, request, acts):
        response = {"id": new_id("resp"), "object": "response"}
        yield {"type": "response.created", "response": response}
        items = [cls.item(request, act) for act in acts]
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

    @staticmethod
    def error(status):
        return {}


class Gemini:
    @staticmethod
    def read(path, headers, body):
        body = body.get("request", body)  # with a Google login, both directions are wrapped
        request = Request("gemini", path, headers, body)
        groups = (group.get("functionDeclarations", []) for group in body.get("tools", []))
        request.tools = [tool["name"] for group in groups for tool in group]
        for content in body.get("contents", []):
            request.turn += content["role"] == "model"
            for part in content["parts"] if content["role"] == "user" else ():
                request.images += "inlineData" in part
                if "text" in part:
                    request.prompts.append(part["text"])
                elif "functionResponse" in part:
                    request.results.append(strings(part["functionResponse"]["response"]))
        return request

    @staticmethod
    def call(act):
        match act:
            case Load(skill):
                return Call("activate_skill", {"name": skill})
            case Read(path):
                return Call("read_file", {"file_path": path})
            case Write(path, content):
                return Call("write_file", {"file_path": path, "content": content})
            case Shell(command):
                return Call("run_shell_command", {"command": command})
            case Mcp(server, tool, args):
                return Call(f"mcp_{server}_{tool}", args)
        return act

    @classmethod
    def events(cls, request, acts):
        parts = [
            {"text": act.text}
            if isinstance(act, Say)
            else {"functionCall": {"name": act.tool, "args": act.args}}
            for act in map(cls.call, acts)
        ]
        usage = {
            "promptTokenCount": INPUT,
            "cachedContentTokenCount": CACHED,
            "candidatesTokenCount": OUTPUT - REASONING,
            "thoughtsTokenCount": REASONING,
            "totalTokenCount": INPUT + OUTPUT,
        }
        candidate = {"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}
        chunk = {"candidates": [candidate], "usageMetadata": usage}
        yield {"response": chunk} if "v1internal" in request.path else chunk

    @staticmethod
    def error(status):
        kinds = {401: "UNAUTHENTICATED", 429: "RESOURCE_EXHAUSTED", 503: "UNAVAILABLE"}
        return {"code": status, "status": kinds.get(status, "INVALID_ARGUMENT")}
