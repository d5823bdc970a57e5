"""The page that a refusal for lack of consent points to."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from backlog.core.cleaning import clean_agent, clean_repo
from backlog.people.accounts import find_user
from backlog.queries.terms import Terms
from backlog.sessions.consent import TermsChanged, grant_consent
from backlog.web.helpers import actor_of, done


def consent(request: HttpRequest, agent: str, repo: str) -> HttpResponse:
    """With `?for=NAME`, it is about that person's tasks, and so their personal runners."""
    actor, profile, repo = actor_of(request), clean_agent(agent), clean_repo(repo)
    person = find_user(name) if (name := request.GET.get("for")) else actor.user
    problem = ""
    if request.method == "POST":
        try:
            seal = request.POST.get("terms", "")
            grant_consent(actor=actor, repo=repo, agent=agent, seal=seal, person=person)
        except TermsChanged as refusal:
            problem = str(refusal)
        else:
            message = f"{repo} may now go to {profile.label}."
            return done(request, message, to=request.get_full_path())
    terms = Terms.load(repo, profile, person)
    context = {
        "profile": profile,
        "repo": repo,
        "terms": terms.in_full() if terms.are_agreed else terms,
        "problem": problem,
    }
    return render(request, "dispatch/consent.html", context)
