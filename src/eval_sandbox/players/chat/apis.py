"""What differs between the chat APIs: the request, and how to read a successful response."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import msgspec

from eval_sandbox.model.moves import Exchange, Role, Usage
from eval_sandbox.model.record import Record

Count = Annotated[int, msgspec.Meta(ge=0, lt=1 << 53)]


class Image(Record, frozen=True):
    media_type: str
    base64: str


class Prompt(Record, frozen=True):
    system: str
    history: tuple[Exchange, ...]
    text: str
    images: tuple[Image, ...]
    role: Role


class Answer(Record, frozen=True):
    text: str
    stop: str | None
    """Why the model stopped, in the API's own word."""
    refusal: str | None = None
    wants_tool: bool = False


class Api(ABC):
    base_variable: str
    default_base: str
    key_variables: tuple[str, ...]

    @abstractmethod
    def path(self, base_path: str) -> str: ...

    @abstractmethod
    def headers(self, keys: Mapping[str, str]) -> dict[str, str]:
        """Build the request's headers from those of `key_variables` that are set."""

    @abstractmethod
    def request(self, model: str, prompt: Prompt) -> dict[str, Any]: ...

    @abstractmethod
    def answer(self, body: object) -> Answer:
        """Read the answer. Raises `msgspec.ValidationError` when the body is not of this API."""

    @abstractmethod
    def usage(self, reported: object) -> Usage:
        """Read the token counts. Raises `msgspec.ValidationError` when one is missing."""


class _Block(msgspec.Struct):
    type: str = "text"
    text: str = ""


def _text_of(blocks: Sequence[_Block]) -> str:
    """Join the text blocks. Reasoning blocks are no part of the reply."""
    return "".join(block.text for block in blocks if block.type == "text")


def _messages(prompt: Prompt, image_blocks: list[dict[str, Any]]) -> list[dict[str, Any]]:
    messages: list[dict[str, Any]] = []
    for exchange in prompt.history:
        messages.append({"role": "user", "content": exchange.message})
        messages.append({"role": "assistant", "content": exchange.answer})
    # Text-only servers may take nothing but a string.
    content = [*image_blocks, {"type": "text", "text": prompt.text}]
    return [*messages, {"role": "user", "content": content if image_blocks else prompt.text}]


class _ChoiceMessage(msgspec.Struct):
    content: str | list[_Block] | None = None
    refusal: str | None = None
    tool_calls: list[Any] | None = None


class _Choice(msgspec.Struct):
    message: _ChoiceMessage
    finish_reason: str | None = None


class _Completion(msgspec.Struct):
    choices: Annotated[list[_Choice], msgspec.Meta(min_length=1)]


class _PromptDetails(msgspec.Struct):
    cached_tokens: Count | None = None


class _CompletionUsage(msgspec.Struct):
    prompt_tokens: Count
    completion_tokens: Count
    total_tokens: Count | None = None
    prompt_tokens_details: _PromptDetails | None = None


class OpenAi(Api):
    base_variable = "OPENAI_BASE_URL"
    default_base = "https://api.openai.com/v1"
    key_variables = ("OPENAI_API_KEY",)

    def path(self, base_path: str) -> str:
        return base_path.removesuffix("/chat/completions") + "/chat/completions"

    def headers(self, keys: Mapping[str, str]) -> dict[str, str]:
        key = keys.get("OPENAI_API_KEY")
        return {"Authorization": f"Bearer {key}"} if key else {}

    def request(self, model: str, prompt: Prompt) -> dict[str, Any]:
        """Build a request with no temperature or token limit, since some models refuse each."""
        system = [{"role": "system", "content": prompt.system}] if prompt.system else []
        images = [
            {"type": "image_url", "image_url": {"url": f"data:{i.media_type};base64,{i.base64}"}}
            for i in prompt.images
        ]
        return {"model": model, "messages": [*system, *_messages(prompt, images)]}

    def answer(self, body: object) -> Answer:
        choice = msgspec.convert(body, _Completion).choices[0]
        content = choice.message.content or ""
        return Answer(
            content if isinstance(content, str) else _text_of(content),
            choice.finish_reason,
            choice.message.refusal,
            bool(choice.message.tool_calls),
        )

    def usage(self, reported: object) -> Usage:
        counts = msgspec.convert(reported, _CompletionUsage)
        details = counts.prompt_tokens_details or _PromptDetails()
        # Some compatible servers count reasoning only in the total.
        output = max(counts.completion_tokens, (counts.total_tokens or 0) - counts.prompt_tokens)
        return Usage(counts.prompt_tokens, details.cached_tokens, output)


class _Message(msgspec.Struct):
    content: list[_Block] | None
    stop_reason: str | None = None


class _MessageUsage(msgspec.Struct):
    input_tokens: Count
    output_tokens: Count
    cache_read_input_tokens: Count | None = None
    cache_creation_input_tokens: Count | None = None


class Anthropic(Api):
    base_variable = "ANTHROPIC_BASE_URL"
    default_base = "https://api.anthropic.com"
    key_variables = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
    MAX_TOKENS = 16_000
    """The API demands a limit, and reasoning counts towards it."""

    def path(self, base_path: str) -> str:
        return base_path.removesuffix("/messages").removesuffix("/v1") + "/v1/messages"

    def headers(self, keys: Mapping[str, str]) -> dict[str, str]:
        headers = {"anthropic-version": "2023-06-01"}
        if key := keys.get("ANTHROPIC_API_KEY"):
            headers["x-api-key"] = key
        if token := keys.get("ANTHROPIC_AUTH_TOKEN"):
            headers["Authorization"] = f"Bearer {token}"
        return headers

    def request(self, model: str, prompt: Prompt) -> dict[str, Any]:
        images = [
            {
                "type": "image",
                "source": {"type": "base64", "media_type": i.media_type, "data": i.base64},
            }
            for i in prompt.images
        ]
        body = {"model": model, "max_tokens": self.MAX_TOKENS}
        if prompt.system:
            body["system"] = prompt.system
        return {**body, "messages": _messages(prompt, images)}

    def answer(self, body: object) -> Answer:
        message = msgspec.convert(body, _Message)
        blocks = message.content or []
        wants_tool = any(block.type.endswith("tool_use") for block in blocks)
        return Answer(_text_of(blocks), message.stop_reason, wants_tool=wants_tool)

    def usage(self, reported: object) -> Usage:
        counts = msgspec.convert(reported, _MessageUsage)
        cached = counts.cache_read_input_tokens
        whole = counts.input_tokens + (cached or 0) + (counts.cache_creation_input_tokens or 0)
        return Usage(whole, cached, counts.output_tokens)


APIS: dict[str, Api] = {"openai": OpenAi(), "anthropic": Anthropic()}
