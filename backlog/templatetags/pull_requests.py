from django import template

from backlog.queries.pull_requests import facts_of

register = template.Library()
register.filter("facts", facts_of)
