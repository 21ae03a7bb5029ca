"""Prints the figures. The functions about a run return the targets that it missed."""

from collections import Counter

from benchmarks.long_job import findings
from events import vocabulary as v

MOST_CONTEXT, MOST_FURTHER = 64_000, 1


def show_plan(plan):
    together = sum(len(group) for group in plan.groups if len(group) > 1)
    print(f"{len(plan.pieces)} pieces in {len(plan.groups)} groups; {together} go side by side")
    print(f"milestones: {'; '.join(each.title for each in plan.milestones)}")
    red = [f"{each.number} ({each.commit[:7]})" for each in plan.pieces if each.number in plan.red]
    print(f"pieces that are red upstream: {', '.join(red) or 'none'}")


def show_run(played, seeds, plan, upstream):
    run, peak = played.run, max((each.context for each in played.heard), default=0)
    is_same = played.tree == upstream.tree(plan.pieces[-1].commit)
    purposes = {each.exam: each.purpose for each in played.events(v.ExamOpened)}
    runs = played.events(v.CheckRan)
    kinds = ", ".join(f"{n} {kind}" for kind, n in Counter(purposes[r.exam] for r in runs).items())
    blames = findings.other_blames(played, seeds, plan, upstream)
    handoffs = sum(
        e.agent == "lead" and e.cause != "start" for e in played.events(v.GenerationBegan)
    )
    print(f"{run.state} in {findings.seconds(played):.0f} s, at a mean load of {played.load:.1f}")
    print(f"the final tree {'equals' if is_same else 'differs from'} upstream's")
    print(f"{len(run.branch.merges)} merges; {findings.rounds_used(played)} rounds used up")
    print(f"the lead: {len(played.heard)} requests, {handoffs} handoffs, peak context {peak:,}")
    print(f"{len(runs)} check runs ({kinds}), which took {sum(r.seconds for r in runs):.0f} s")
    for piece, criterion, cause in blames:
        print(f"not seeded: {piece} was blamed for {criterion}: {cause}")
    return _missed(
        (run.state == "achieved", f"the run is {run.state}: {run.ended or run.paused or ''}"),
        (is_same, "the final tree is not upstream's"),
        (peak <= MOST_CONTEXT, f"the lead's context reached {peak:,}"),
        *((cause != "false", f"{piece} was blamed falsely") for piece, _, cause in blames),
    )


def show_seeds(played, seeds):
    print(f"{'seed':<12}{'pieces':<9}{'further':>8}{'seconds':>9}  {'named':<7}in")
    missed = []
    for seed in seeds:
        heard, pieces = findings.hearing_of(seed, played), ", ".join(map(str, sorted(seed.patches)))
        is_heard = heard.further is not None
        delay = f"{heard.further:>8}{heard.seconds:>9.1f}" if is_heard else f"{'never heard':>17}"
        named = "yes" if heard.is_named else "no"
        print(f"{seed.kind:<12}{pieces:<9}{delay}  {named:<7}{seed.path}: {seed.function}")
        missed += _missed(
            (is_heard and heard.further <= MOST_FURTHER, f"the {seed.kind} of {pieces} came late"),
            (heard.is_named, f"the {seed.kind} of {pieces} was not named"),
        )
    return missed


def show_flaky(played):
    found = findings.flakiness(played)
    print(
        f"the flaky test failed in {found.failures} runs, went both ways on {found.both_ways} "
        f"commits and was {'' if found.is_marked else 'not '}marked; it failed in "
        f"{found.verdicts_met} verdicts, and in {found.rounds} that used up a round"
    )
    return _missed(
        (found.is_marked, "the flaky test was never seen to go both ways"),
        (not found.rounds, "the flaky test failed in a round that was used up"),
    )


def show_overhead(on, off, plan):
    with_it, without = findings.seconds(on), findings.seconds(off)
    added = with_it - without
    print(
        f"\n{with_it:.0f} s with following and {without:.0f} s without; it adds "
        f"{added:.0f} s, or {added / len(plan.groups):.1f} s a group"
    )


def _missed(*targets):
    return [otherwise for is_met, otherwise in targets if not is_met]
