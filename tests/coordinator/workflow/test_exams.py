"""What the coordinator makes of a baseline, a review and the person's answers."""

from msgspec import structs

from events import vocabulary as v
from events.text import Text
from tests.support.story import Story, answered, blob, reported, spec_of


def under_review(rounds=3):
    return Story(spec=structs.replace(spec_of(rounds=rounds), review=True)).judged("pass")


def review(objections=0, signature=""):
    def events(story):
        exam = story.run.attempt.exams[-1]
        return [v.Reviewed(exam.id, blob(b"{}"), objections, signature), reported(exam.agent)]

    return events


def test_passing_checks_are_followed_by_a_review():
    story = under_review()
    assert list(story.run.agents.live) == ["judge"]

    assert story.then(review())[-1] == v.RunClosing("achieved", "Every criterion holds.")


def test_without_a_review_the_result_says_so():
    assert "no review" in Story().judged("pass").run.closing.reason


def test_a_review_that_does_not_finish_is_put_to_the_person_and_can_be_repeated():
    story = under_review()

    (asked,) = story.then(v.AgentEnded("judge", "incomplete", Text("")))
    assert "review did not finish" in asked.text.head

    story.then(answered("Try again"))
    story.examine("pass")
    assert list(story.run.agents.live) == ["judge-2"]


def test_an_objection_that_stays_the_same_is_no_progress():
    story = under_review(rounds=9)

    for number in range(2):
        assert story.then(review(1, "same"))[-1] == v.AgentContinued("lead", "1")
        story.then(v.Merged("lead", f"commit{number}", ""), reported("lead"))
        story.examine("pass")

    assert "the judge objected, and 2 rounds" in story.then(review(1, "same"))[-1].reason


def test_an_unclear_answer_starts_no_work_and_is_asked_again():
    story = Story()
    story.then()
    story.examine("unverifiable")

    (again,) = story.then(answered("No, do not go on"))
    assert "not a plain yes" in again.text.head and not story.run.agents

    story.then(answered("yes"))
    assert list(story.run.agents.live) == ["lead"]


def test_the_branch_is_published_before_the_person_is_asked():
    story = Story().at_work()
    story.then(v.Merged("lead", "work", ""), reported("lead"))

    assert story.examine("unverifiable") == [v.Woken("run")]
    assert story.then(v.RunPaused(""), v.RunResumed()) == [v.Woken("run")]
    (asked,) = story.then(v.Published("work", succeeded=True))
    assert asked.topic == "verdict" and story.run.is_published
