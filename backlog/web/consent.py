"""The page that a refusal for lack of consent points to."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from backlog.operations.cleaning import clean_agent, clean_repo
from backlog.operations.consent import consent_meaning, find_consent, grant_consent
from backlog.web.helpers import actor_of, done


def consent(request: HttpRequest, agent: str, repo: str) -> HttpResponse:
    profile, repo = clean_agent(agent), clean_repo(repo)
    if request.method == "POST":
        grant_consent(actor=actor_of(request), repo=repo, agent=agent)
        return done(request, f"{repo} may now go to {profile.label}.", to=request.path)
    context = {
        "profile": profile,
        "repo": repo,
        "meaning": consent_meaning(repo, profile),
        "consent": find_consent(repo, profile),
    }
    return render(request, "dispatch/consent.html", context)
