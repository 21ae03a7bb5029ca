"""The loop of the agent that answers: ask the model, run its tools, until it replies in text."""

import asyncio
import random
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Raw

from events.errors import InputError, ReportableError
from events.money import Tally, TokenUsage
from events.spec import Feature, Spec
from events.text import well_formed
from ops.ask import tools
from ops.ask.cap import RESULT_TOKENS, Allowance, Cap
from ops.reports.numbers import spending
from subagent_worker.context.budget import BYTES_PER_TOKEN
from subagent_worker.model import faults
from subagent_worker.model.faults import ModelFault
from subagent_worker.model.features import Json, with_flags
from subagent_worker.model.prices import price_of_reply
from subagent_worker.model.request import (
    BlockPosition,
    Message,
    Prefix,
    encode,
    request_body,
    text_block,
)
from subagent_worker.model.stream import PartialReply
from subagent_worker.refusal import Refused
from subagent_worker.sandbox.supervisor.masking import mask

if TYPE_CHECKING:
    from subagent_worker.model.client import ModelClient

PROMPT = Path(__file__).with_name("answerer.md").read_text()
LAST_TURN = "This is your last turn. Call no tool: answer with what you know, and say what is open."
MOST_FAULTS, LONGEST_WAIT = 3, 15.0  # A person is waiting.
MOST_CALLS = 8


@dataclass(frozen=True)
class ModelAnswer:
    text: str
    is_complete: bool  # False if the cap came first.


class Answerer:
    def __init__(
        self,
        client: "ModelClient",
        cap: Cap,
        spec: Spec,
        reader: tools.RunReader,
        secrets: Collection[str],
    ) -> None:
        self._client, self._cap, self._spec = client, cap, spec
        self._reader, self._secrets = reader, secrets
        self._features: set[Feature] = set(cap.model.features) - {"resumption"}
        self._messages: list[Message] = []
        self._ids: set[str] = set()
        self._spent, self._faults = 0.0, 0
        self._counted = (0, 0)  # The tokens that the API found in the last request, and its bytes.
        self.tally, self.turns = Tally(), 0

    async def answer(self, opening: str) -> ModelAnswer:
        self._messages, said = [Message("user", [text_block(self._masked(opening))])], ""
        while allowance := self._cap.allowance(self._spent, self.turns, self._context_tokens):
            if (draft := await self._request(allowance)) is None:
                continue
            content = draft.reply(self._ids, self.turns).content
            calls = [block for block in content if block["type"] == "tool_use"]
            said = "\n".join(b["text"] for b in content if b["type"] == "text").strip() or said
            self.turns += 1
            if not calls:
                return ModelAnswer(said, is_complete=draft.stop != "max_tokens")
            if allowance.is_last:
                break
            self._ids.update(call["id"] for call in calls)
            self._messages.append(Message("assistant", [Raw(encode(each)) for each in content]))
            self._messages.append(Message("user", await self._results(calls)))
        return ModelAnswer(said, is_complete=False)

    @property
    def _bytes(self) -> int:
        return len(encode([PROMPT, tools.DEFINITIONS, LAST_TURN, self._messages]))

    @property
    def _context_tokens(self) -> int:
        tokens, size = self._counted
        return tokens + (self._bytes - size) // BYTES_PER_TOKEN

    async def _request(self, allowance: Allowance) -> PartialReply | None:
        """None after a fault that another try may not meet."""
        *earlier, last = self._messages
        model, draft = self._cap.model, PartialReply()
        notice = [text_block(LAST_TURN)] if allowance.is_last else []
        body = request_body(
            prefix=Prefix(PROMPT, with_flags(tools.DEFINITIONS, self._features)),
            messages=[*earlier, Message("user", [*last.content, *notice])],
            breakpoints=[BlockPosition(len(earlier), len(last.content) - 1)],
            lifetime="5m",
            model=model,
            features=self._features,
            effort="low",
            max_tokens=allowance.reply_tokens,
        )
        try:
            await self._client.stream(body, draft)
            fault = faults.fault_of_stop(draft.stop, draft.stop_details, model.name)
        except ModelFault as error:
            fault = error
        if draft.message:
            self._bill(draft)
        if fault is None:
            return draft
        await self._recover(fault)
        return None

    def _bill(self, draft: PartialReply) -> None:
        usage, asked = draft.usage, self._cap.model
        price = price_of_reply(str(draft.message.get("model") or asked.name), asked, self._spec)
        cost = price.of(usage) if price and usage else None
        self.tally.add(usage, cost, partial=not draft.complete)
        if not (usage and draft.complete):  # The cap must hold even if the server counts nothing.
            self._spent += self._cap.amount(TokenUsage(self._context_tokens, draft.streamed_tokens))
            return
        self._spent += cost.total if cost and asked.price else self._cap.amount(usage)
        self._counted = (usage.context, self._bytes)

    async def _recover(self, fault: ModelFault) -> None:
        if fault.feature:
            return self._features.remove(fault.feature)
        self._faults += 1
        wait = faults.back_off(self._faults, fault.retry_after, random.random())
        if fault.fault in faults.TRANSIENT and self._faults < MOST_FAULTS and wait <= LONGEST_WAIT:
            return await asyncio.sleep(wait)
        cost = f" The question used {spending(self.tally)}." if self.tally.tokens else ""
        kind = InputError if fault.fault in ("key", "setting") else ReportableError
        raise kind(f"There is no answer. {fault.detail.rstrip('.')}.{cost}")

    async def _results(self, calls: list[Json]) -> list[Raw]:
        room, results = RESULT_TOKENS * BYTES_PER_TOKEN // min(len(calls), MOST_CALLS), []
        for number, call in enumerate(calls):
            result = {"type": "tool_result", "tool_use_id": call["id"]}
            try:
                if number >= MOST_CALLS:
                    raise Refused(f"A turn has {MOST_CALLS} calls at most.")
                text = await self._reader.call(call["name"], call["input"], room)
            except Refused as refusal:
                text, result["is_error"] = str(refusal)[:room], True
            results.append(Raw(encode(result | {"content": self._masked(text)})))
        return results

    def _masked(self, text: str) -> str:
        return mask(well_formed(text), self._secrets)
