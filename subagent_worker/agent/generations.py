"""Starts an agent's conversation or its next one, and adapts one that cannot be sent."""

from events import vocabulary as v
from events.spec import Feature
from events.text import BlobName, abridge, clip, tagged, well_formed
from subagent_worker.agent.handover import handover
from subagent_worker.agent.move_kinds import Adapt, StartConversation
from subagent_worker.agent.session import AgentSession
from subagent_worker.context import workbench
from subagent_worker.context.briefing import Briefing
from subagent_worker.model.caching import choose_lifetime
from subagent_worker.model.features import Json, with_flags
from subagent_worker.model.request import Prefix, encode
from subagent_worker.sandbox import mask

SHORTEST_KEPT, LONGEST_KEPT = 100, 2_000


async def begin(session: AgentSession, move: StartConversation) -> None:
    """Start a conversation: fix its prompt and tools, and write its first message."""
    agent, conversation, view = session.agent, session.conversation, session.view
    model, features = session.model, session.run.agents.usable_features(session.model)
    prefix = encode(Prefix(session.role.prompt, with_flags(await _tools(session), features)))
    files = await _files(session)
    before = (agent.generation.files if agent.generation else None) or agent.commit
    has_changed_files = bool(files and await session.workspace.describe_changes(before, files))
    has_progress = move.cause == "start" or conversation.has_dealt_with_others or has_changed_files
    await session.workspace.update_workbench()
    scripts = workbench.index(view.files.workbench) if session.role.writes == "checkout" else ""
    own_work = await handover(session, files, move.why) if agent.turns else ""
    project = await _project(session) if agent.kind == "step" and not agent.turns else ""
    older_note = agent.generation.note if agent.generation else None

    briefing, situation = Briefing(view, agent), session.situation
    parts = [briefing.text(), project, scripts, own_work, situation.describe(is_first=True)]
    opening = "\n\n".join(filter(None, parts)).encode()
    await session.record(
        v.GenerationBegan(
            agent.id,
            version=conversation.version + 1,
            situation=situation.key,
            prefix=await session.store(prefix),
            opening=await session.store(opening),
            cause=move.cause,
            why=clip(move.why),
            lifetime=choose_lifetime(model, session.role.delegates),
            characters=len(prefix) + len(opening),
            progress=has_progress,
            files=files,
            note=view.blobs.keep(conversation.note) if conversation.note else older_note,
            read=tuple(briefing.covers[:20]),
            model=model.name,
            features=features,
            spills=tuple(briefing.spills),
            redelivers=True,
        )
    )


async def adapt(session: AgentSession, move: Adapt) -> None:
    """Record how the conversation is to be rewritten. `Conversation` does that as it folds."""
    conversation, model, refused_by = session.conversation, session.model, None
    if move.cause == "refusal":
        assert model.fallback
        model, refused_by = session.view.spec.models[model.fallback], model.name
    usable = session.run.agents.usable_features(model)
    features = tuple(each for each in usable if each != move.refused_feature)
    blocks = sum(len(message.content) for message in conversation.messages)
    keep = max(SHORTEST_KEPT, min(LONGEST_KEPT, session.context_budget.handoff_at // blocks))
    await session.record(
        v.Adapted(
            session.agent.id,
            move.cause,
            clip(move.detail, 700),
            model.name,
            await _prefix_with(session, features),
            features,
            keep=keep if move.cause == "history" else None,
            refused_by=refused_by,
            refused_feature=move.refused_feature,
        )
    )


async def _files(session: AgentSession) -> str | None:
    """A commit of the files of an agent whose work is to be merged."""
    workspace, agent = session.workspace, session.agent
    if session.role.writes != "checkout" or not workspace.is_checkpointed:
        return await workspace.snapshot("Handoff")
    await session.checkpoints.save()
    latest = agent.checkout or agent.unmerged
    return latest.commit if latest else None


async def _project(session: AgentSession) -> str:
    names = abridge(well_formed(", ".join(await session.workspace.top_level())), 1_000)
    return tagged("project", f"Its folder holds: {names}" if names else "It is empty.")


async def _prefix_with(session: AgentSession, features: tuple[Feature, ...]) -> BlobName:
    prefix = session.conversation.prefix
    return await session.store(encode(Prefix(prefix.system, with_flags(prefix.tools, features))))


async def _tools(session: AgentSession) -> list[Json]:
    services, known = session.services, session.services.toolbox.definitions
    granted, failures = await services.servers.definitions(session.view, session.role)
    for failure in failures:
        text = mask(f"{session.agent.id} works without {failure}.", services.host.secrets)
        if (kept := session.view.blobs.keep(text)) not in session.run.dialogue.assumptions:
            await session.record(v.Assumed(kept))
    return [known[name] for name in session.role.tools if name in known] + granted
