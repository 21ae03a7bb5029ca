"""Checks that follow the head: what is run, what the lead is told, and which commit is good."""

import itertools
import random
from types import SimpleNamespace

import pytest
from msgspec import structs

from events import vocabulary as v
from events.documents import Goal, GoalCriterion
from events.state.checks import CheckHistory, CheckRun
from events.state.following import last_good, report_waits_until
from events.text import Text
from judge.rules.time_limits import short_limit
from subagent_worker.context import check_news
from tests.support.story import GOAL, Story, blob, dispatched, reported, spec_of

FOLLOWING = structs.replace(spec_of(), follow_head=True)
UNABLE = "It cannot run"


class Branch(Story):
    """`failure` gives the signature with which the check fails at a height, or None for a pass."""

    def __init__(self, failure, seconds=1.0, spec=FOLLOWING, goal=GOAL, others=None):
        super().__init__(goal, spec)
        self.others = others
        self.failure, self.seconds, self.tried = failure, seconds, []
        self.then()
        exam = self.run.attempt.exams[-1]
        self.add([self.ran(exam, each) for each in exam.opened.criteria])
        self.examine("fail" if failure(0) else "pass")
        self.tried.clear()

    def ran(self, exam, criterion):
        self.tried.append(height := self.run.branch.height(exam.opened.commit))
        signature = (self.others if criterion != "c1" else self.failure)(height)
        result = {None: "pass", UNABLE: "unverifiable"}.get(signature, "fail")
        output, epoch = (Text("output"), blob(b"output")), self.run.checks.epoch(False)
        return v.CheckRan(
            exam.id, criterion, result, "check", *output, signature or "", self.seconds, epoch=epoch
        )

    def merge(self, pieces=1):
        for _ in range(pieces):
            n = len(self.run.branch.merges) + 1
            self.then(dispatched(n))
            self.then(v.Merged(f"sub-{n}", f"commit{n}", f"Piece {n}"), reported(f"sub-{n}"))
        return self

    def check(self, exams=100):
        """Let the judge run so many exams, or until there is none. Return the lead's news."""
        before = len(self.entries)
        while self.run.checks.head_exams and (exams := exams - 1) >= 0:
            (exam,) = self.run.checks.head_exams.values()
            self.then(
                [self.ran(exam, each) for each in exam.opened.criteria], v.ExamClosed(exam.id)
            )
        news = (each for each in self.events[before:] if isinstance(each, v.CheckNews))
        return [(type(each).__name__, each.commit) for each in news]

    @property
    def last_good(self):
        return last_good(self.run, self.facts.criteria(self.run))


def fails_at(*heights):
    return lambda height: "broken" if height in heights else None


def test_the_lead_hears_only_of_changes():
    branch = Branch(fails_at(0, 1, 4))

    news = [branch.merge().check() for _ in range(6)]

    held, broke = "CriterionHeld", "Regressed"
    assert news == [[], [(held, "commit2")], [], [(broke, "commit4")], [(held, "commit5")], []]


def test_commits_are_skipped_when_the_judge_falls_behind():
    branch = Branch(fails_at()).merge(9)

    assert branch.check() == [] and branch.tried == [1, 9]


def test_a_regression_among_skipped_commits_is_found_by_bisection():
    branch = Branch(fails_at(*range(23, 99))).merge(64)

    assert branch.check() == [("Regressed", "commit23")]
    assert len(set(branch.tried)) <= 2 + 6 and branch.last_good == "commit22"


@pytest.mark.parametrize("seed", range(30))
def test_the_right_piece_is_blamed_however_merges_and_checks_interleave(seed):
    chance = random.Random(seed)
    culprit, news = chance.randint(1, 12), []
    branch = Branch(fails_at(*range(culprit, 99)), seconds=chance.choice([1, 100]))

    while len(branch.run.branch.merges) < 12:
        news += branch.merge(chance.randint(1, 4)).check(chance.randint(0, 3))

    assert news + branch.check() == [("Regressed", f"commit{culprit}")]


@pytest.mark.parametrize("failures", [1, 2])
def test_a_check_that_changes_its_answer_is_flaky_and_blames_nobody(failures):
    answers = itertools.chain(["flake"] * failures, [None], itertools.repeat("flake"))
    branch = Branch(lambda height: next(answers) if height else None)

    assert branch.merge().check() == [("Flaked", "commit1")]
    assert branch.merge().check() == [] and branch.tried.count(2) == 1
    assert branch.last_good == "commit2"


def test_a_flaky_check_still_finds_a_failure_of_another_kind():
    flakes = iter(["flake"])
    branch = Branch(lambda height: next(flakes, None) if height else None)
    branch.merge().check()
    branch.failure = fails_at(2)

    assert branch.merge().check() == [("Regressed", "commit2")]


def test_a_piece_is_not_blamed_if_the_commit_before_it_now_fails_too():
    branch = Branch(fails_at())
    branch.merge().check()
    branch.failure = lambda _: "the network is down"

    assert branch.merge().check() == [("Flaked", "commit1")]


def test_a_check_that_the_person_has_broken_is_not_flaky_and_blames_nobody():
    branch = Branch(fails_at())
    branch.merge().check()
    branch.then(v.Said(Text("I have dropped the database")))
    branch.failure = lambda _: "no database"

    assert branch.merge().check() == [] and branch.tried == [1, 2, 2, 2, 1]


def test_a_failure_stands_against_a_later_pass_unless_only_impatience_caused_it():
    def history(**first):
        made, event = CheckHistory(), v.CheckRan("e", "c1", "fail", "check", Text(""), "", "", 40.0)
        for each in (structs.replace(event, **first), structs.replace(event, result="pass")):
            made.add(1, CheckRun(each, 0, ""))
        return made

    assert (history().answer(1), history(cut_short=True).answer(1)) == ("flaky", "pass")
    assert (short_limit(CheckHistory()), short_limit(history())) == (None, 400)


@pytest.mark.parametrize(("others", "good"), [(fails_at(), "commit3"), (fails_at(3), "commit1")])
def test_the_commit_before_a_regression_is_good_only_if_the_other_checks_hold_there(others, good):
    goal = Goal((*GOAL.criteria, GoalCriterion("c2", "It is fast", "other")))
    branch = Branch(fails_at(4, 5), goal=goal, others=others).merge(5)

    assert branch.check()[-1] == ("Regressed", "commit4") and branch.last_good == good


def test_a_commit_on_which_the_check_cannot_run_is_not_good_and_is_named_with_the_next():
    branch = Branch({2: UNABLE, 3: "broken"}.get)
    for _ in range(3):
        branch.merge().check()

    told = check_news.render(
        SimpleNamespace(run=branch.run, text=str), branch.run.checks.regressions["c1"]
    )
    assert "broke when sub-3" in told and "could not run after sub-2 (“Piece 2”), so" in told
    assert branch.last_good == "commit1"


def test_no_commit_is_good_around_a_verdict_that_doubts_a_changed_test():
    branch = Branch(fails_at()).merge(2)
    branch.check()
    branch.then(reported("lead"))
    assert branch.last_good == "commit2"

    exam, paths = branch.run.attempt.exams[0].id, blob(["test.py"])
    branch.add(v.Found(exam, "c1", "unverifiable", Text(""), "rule", depends_on=paths))

    assert branch.last_good is None


def test_no_commit_is_good_if_the_first_piece_broke_a_guard():
    branch = Branch(fails_at(1, 2))
    assert branch.merge().last_good is None

    branch.merge().check()
    assert branch.last_good is None

    branch.merge().check()
    assert branch.last_good == "commit3"


def test_a_commit_that_was_not_checked_is_not_good_yet():
    branch = Branch(fails_at(0))
    branch.merge().check()

    assert branch.merge().last_good == "commit1"


@pytest.mark.parametrize(("seconds", "is_held"), [(59, True), (60, False)])
def test_only_quick_checks_hold_a_report_back(seconds, is_held):
    branch = Branch(fails_at(), seconds).merge()

    def until():
        return report_waits_until(branch.run, GOAL.criteria, branch.run.agents["sub-1"])

    assert until() == (branch.now + 60 if is_held else None)
    branch.check()
    assert until() is None


def test_the_verdict_waits_for_the_checks_of_its_commit_and_can_reuse_them():
    branch = Branch(fails_at(0)).merge()
    branch.then(reported("lead"))
    assert branch.run.attempt.exams == []

    branch.check()

    (verdict,) = branch.run.attempt.exams
    assert [each.result for each in branch.run.checks.reusable("c1", 1, verdict)] == ["pass"]


@pytest.mark.parametrize(
    "act", [[v.RunPaused(""), v.RunResumed()], v.Said(Text("Mended"), "sub-1")]
)
def test_a_result_from_before_the_person_stepped_in_is_not_reused(act):
    branch = Branch(fails_at(0, 1)).merge()
    branch.check()

    branch.then(act, reported("lead"))

    assert branch.run.checks.reusable("c1", 1, branch.run.attempt.exams[0]) == []


def test_a_failure_is_not_reused_for_a_second_round():
    branch = Branch(fails_at(0, 1)).merge()
    branch.check()
    branch.then(reported("lead"))
    branch.examine("fail")

    branch.then(reported("lead"))

    assert branch.run.checks.reusable("c1", 1, branch.run.attempt.exams[0]) == []


@pytest.mark.parametrize(
    "options",
    [{"spec": spec_of()}, {"goal": Goal((GoalCriterion("c1", "Hidden", hidden_check="check"),))}],
)
def test_nothing_follows_the_head_if_that_is_off_or_the_check_is_hidden(options):
    branch = Branch(fails_at(0), **options).merge()

    assert branch.check() == [] and branch.tried == []


def test_a_resume_queues_the_open_check_again():
    branch = Branch(fails_at()).merge()
    (exam,) = branch.run.checks.head_exams

    assert v.Woken(exam) in branch.then(v.RunPaused(""), v.RunResumed())
