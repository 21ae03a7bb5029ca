"""A tiny request with the fields that a run uses, to see whether the API takes them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from events.spec import Effort, Model
from subagent_worker.model.faults import ModelFault
from subagent_worker.model.features import Json, with_flags
from subagent_worker.model.request import Message, Prefix, request_body, text_block
from subagent_worker.model.stream import PartialReply

if TYPE_CHECKING:
    from subagent_worker.model.client import ModelClient

REPLY_TOKENS = 16


async def send_trial(
    client: "ModelClient", model: Model, tools: Sequence[Json], effort: Effort | None
) -> list[ModelFault]:
    """What went wrong. As in a run, a feature that is refused is left out of the next try."""
    features, faults = list(model.features), []
    while True:
        messages = [Message("user", [text_block("Say ok.")])]
        if "system_messages" in features:
            messages.append(Message("system", [text_block("Be brief.")]))
        body = request_body(
            prefix=Prefix("This is a test of the connection.", with_flags(tools, features)),
            messages=messages,
            breakpoints=(),
            lifetime="1h",
            model=model,
            features=features,
            effort=effort,
            max_tokens=REPLY_TOKENS,
        )
        try:
            await client.stream(body, PartialReply())
        except ModelFault as fault:
            faults.append(fault)
            if fault.feature:
                features.remove(fault.feature)
                continue
        return faults
