"""Making a review, and asking its model more."""

from typing import Annotated

from khtui.agent.review.reviewer import Reviewer
from khtui.agent.tasks.briefing import fresh_agent
from khtui.core.call import Call
from khtui.core.errors import KhtuiError, explain
from khtui.core.operations import CLIENTS, NOT_BLANK, OPERATORS, Effect, doc, operation
from khtui.core.phrases import phrase
from khtui.engines.endpoint import model_name
from khtui.mail.reading import read_input
from khtui.review import checks, subjects, versions
from khtui.review.model import Exchange, Review
from khtui.review.operations import PatchNumber, ReviewId
from khtui.review.store import Reviews
from khtui.series.posting_operations import Pasted, Saved

Beside = Annotated[str | None, doc("Honour this session's exclusions too.")]


@operation(Effect.RUNS, CLIENTS)
def review_patches(
    call: Call,
    commits: Annotated[str, doc("A commit, or a range such as main..topic.")] = "",
    text: Pasted = "",
    file: Saved = "",
    base: Annotated[str, doc("What a mailed patch applies to.")] = "",
    session: Beside = None,
    model: Annotated[bool, doc("If false, only build and guard.")] = True,
    goal: Annotated[str, doc("What the patches have to achieve.", max_length=20_000)] = "",
) -> Review:
    """Build, guard and review commits, a patch or an mbox; by default the uncommitted change."""
    if base and not (text or file):
        raise KhtuiError("--base is for a mailed patch. Give commits as a range: BASE..TIP")
    if commits:
        review = subjects.of_commits(call, commits)
    elif text or file:
        review = subjects.of_mail(call, read_input(text, file), base)
    else:
        review = subjects.of_work_tree(call)
    review.goal = goal
    with checks.apart(call, review).as_job("review", review.title) as job:
        for patch in review.patches:
            job.progress("patch {0} of {1}: {2}", patch.number, len(review.patches), patch.subject)
            checks.check(job, patch, review.patches[patch.number :])
        if model:
            _have_it_read(job, review, session)
    return call.part(Reviews).add(review)


@operation(Effect.RUNS, OPERATORS)
def review_ask(
    call: Call,
    question: Annotated[str, doc("In your words.", pattern=NOT_BLANK, max_length=20_000)],
    patch: PatchNumber = 1,
    finding: Annotated[int, doc("The finding that it is about, which gives the patch.")] = 0,
    review: ReviewId = None,
    session: Beside = None,
) -> Review:
    """Ask the model about a reviewed patch, in the patched tree. The review keeps the answer."""
    reviews = call.part(Reviews)
    found = reviews.get(review)
    about = found.finding(finding) if finding else None
    asked = found.patch(about.patch if about else patch)
    with checks.apart(call, found).as_job("review", found.title) as job:
        agent = fresh_agent(job, session)
        if about and agent.hides(about.path):
            raise KhtuiError("{0} is kept from the model.", about.path)
        answer = Reviewer(agent, found, asked, []).answer(about, question)
    with reviews.changing(found.id) as now:
        now.patch(asked.number).talk.append(Exchange(question, answer.strip(), finding))
    return now


def _have_it_read(call: Call, review: Review, session: str | None) -> None:
    """If the model cannot go on, what it and the tools have found so far is kept."""
    dismissed, stopped = versions.dismissals(review, call.part(Reviews).related(review)), ""
    for patch in review.patches:
        try:
            if not stopped:
                Reviewer(fresh_agent(call, session), review, patch, dismissed).review()
                review.model = model_name(call.settings.model)
        except KhtuiError as error:
            call.cancel.check()
            stopped = phrase("{0} With --no-model, a review needs none.", explain(error))
        if stopped:
            patch.gaps.append(phrase("The model's review is missing. {0}", stopped))
