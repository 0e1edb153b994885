"""The players `openai:MODEL` and `anthropic:MODEL`: a chat API, without tools."""

import base64
import json
import os
import random
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Literal
from urllib.parse import SplitResult, urlsplit

from eval_sandbox.model.errors import InputError
from eval_sandbox.model.images import image_type
from eval_sandbox.model.moves import (
    Abilities,
    InstalledSkill,
    Move,
    PlayerInfo,
    Reply,
    SkillLoad,
    SkillShown,
)
from eval_sandbox.model.paths import skill_file
from eval_sandbox.model.record import digest_of, replace
from eval_sandbox.model.text import decode
from eval_sandbox.players.base import Places, Player
from eval_sandbox.players.chat.apis import APIS, Api, Image, Prompt
from eval_sandbox.players.chat.http import NoResponse, post
from eval_sandbox.players.chat.replies import read_response
from eval_sandbox.sandbox import process
from eval_sandbox.sandbox.sandbox import Sandbox

BACK_OFF = (0.5, 1.5)
"""Seconds to wait before each retry. Two suffice, since the engine also retries the whole move."""
LONGEST_WAIT = 20
"""Seconds. A longer `Retry-After` is left to the engine, which tells the user."""


def chat_player(name: str, api: Literal["openai", "anthropic"], model: str) -> Player:
    return _ChatPlayer(name, APIS[api], model.strip())


class _ChatPlayer(Player):
    def __init__(self, name: str, api: Api, model: str) -> None:
        self.name, self.api, self.model = name, api, model
        self.base = os.environ.get(api.base_variable, "").strip() or api.default_base
        self.keys = {
            variable: key
            for variable in api.key_variables
            if (key := os.environ.get(variable, "").strip())
        }

    def describe(self) -> PlayerInfo:
        if not self.model:
            raise InputError(
                f"The player `{self.name}` names no model.",
                mend=f"Write it as `{self.name.partition(':')[0]}:MODEL`.",
            )
        hosted = self._address().hostname == urlsplit(self.api.default_base).hostname
        if hosted and not self.keys:
            raise InputError(
                f"The player `{self.name}` has no key.",
                mend=f"Set {' or '.join(self.api.key_variables)}. For a local server, set "
                f"{self.api.base_variable} instead.",
            )
        for variable, key in self.keys.items():
            if not (key.isascii() and key.isprintable()):
                raise InputError(
                    f"{variable} holds a line break or another character that no key has.",
                    mend="Copy the key again.",
                )
        abilities = Abilities(tools=True, skills=True, usage=True, images=True)
        server = self._address()  # without a password, which may be renewed
        inputs = {"model settings": digest_of([server.netloc.rpartition("@")[2], server.path])}
        return PlayerInfo(self.name, abilities, model=self.model, inputs=inputs)

    def places(self) -> Places:
        return Places(("home/skills",), ("home/instructions.md",), chooses_skills=False)

    def play(self, move: Move, sandbox: Sandbox) -> Reply:
        started = time.monotonic()
        for key in self.keys.values():
            sandbox.secrets.add(key)
        sandbox.secrets.add_variables({self.api.base_variable: self.base})
        try:
            skills = _skill_texts(move.skills)
            instructions = [_text_of(Path(move.instructions))] if move.instructions else []
            images = tuple(_image(Path(path)) for path in move.images)
        except (OSError, ValueError) as error:
            return Reply(ending="crashed", detail=f"The prompt could not be made: {error}")
        system = "\n\n".join([*instructions, *skills.values()])
        prompt = Prompt(system, move.history, move.text, images, move.role)
        reply = self._ask(prompt, sandbox, started + move.timeout)
        server = self._address().netloc.rpartition("@")[2]
        loads = tuple(SkillLoad(name, source="system prompt") for name in skills)
        return replace(
            reply,
            detail=reply.detail and f"{server} {reply.detail}",
            calls=(),
            skills_offered=tuple(skills),
            skills_shown=dict.fromkeys(skills, SkillShown("whole", "whole")),
            # A trigger test asks what the model would choose, and here it has no choice.
            skills_loaded=None if move.trigger_test else loads,
            model=reply.model or self.model,
            seconds=time.monotonic() - started,
        )

    def _address(self) -> SplitResult:
        try:
            address = urlsplit(self.base)
            usable = address.scheme in ("http", "https") and address.hostname and address.port != 0
        except ValueError:
            usable = False
        if not usable:
            raise InputError(
                f"{self.api.base_variable} is not an http:// or https:// address.",
                mend=f"Write it like {self.api.default_base}.",
            )
        return address._replace(path=self.api.path(address.path.rstrip("/")))

    def _ask(self, prompt: Prompt, sandbox: Sandbox, deadline: float) -> Reply:
        request = json.dumps(self.api.request(self.model, prompt), ensure_ascii=False)
        body = request.encode(errors="replace")

        def attempt(number: int) -> Reply:
            response = post(self._address().geturl(), self.api.headers(self.keys), body, deadline)
            if isinstance(response, NoResponse):
                return Reply(ending=response.ending, detail=response.detail)
            sandbox.attachments[f"response-{number}.json"] = response.body
            return read_response(self.api, prompt, response, sandbox.secrets)

        reply = attempt(1)
        for number, back_off in enumerate(BACK_OFF, 2):
            if reply.ending not in ("rate-limit", "unreachable"):
                break
            # Spread out, so that parallel trials do not all come back at once.
            wait = max(reply.retry_after or 0, back_off * random.uniform(0.75, 1.25))
            if wait > min(LONGEST_WAIT, deadline - time.monotonic()):
                break
            if process.interrupt.wait(wait):
                raise process.Interrupted
            outage, reply = reply, attempt(number)
            if reply.ending == "timeout" and time.monotonic() > deadline:
                return outage  # The outage used up the time, so the model is not to blame.
        return reply


def _skill_texts(skills: Sequence[InstalledSkill]) -> dict[str, str]:
    return {
        skill.name: _text_of(file)
        for skill in skills
        if (file := skill_file(Path(skill.folders[0])))
    }


def _text_of(file: Path) -> str:
    return decode(file.read_bytes()).replace("\r\n", "\n")


def _image(path: Path) -> Image:
    data = path.read_bytes()
    if media_type := image_type(data):
        return Image(media_type, base64.b64encode(data).decode())
    raise ValueError(f"{path.name} is no PNG, JPEG, GIF or WebP image")
