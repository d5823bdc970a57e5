"""Where each call lives, what it may be sent, and which fields a mask may ask of it."""

from backlog.simulator.base import Route
from backlog.simulator.exchange import Call, Json, Refusal
from backlog.simulator.jules import api, masks
from backlog.simulator.jules.wire import check_body

SESSION_PATH = "/sessions/([^/:]+)"

ROUTES = (
    Route("list_sources", "GET", "/sources", api.list_sources),
    Route("get_source", "GET", "/sources/github/([^/]+/[^/]+)", api.get_source),
    Route("create", "POST", "/sessions", api.create),
    Route("list_sessions", "GET", "/sessions", api.list_sessions),
    Route("get_session", "GET", SESSION_PATH, api.get_session),
    Route("delete", "DELETE", SESSION_PATH, api.delete),
    Route("send_message", "POST", f"{SESSION_PATH}:sendMessage", api.send_message),
    Route("approve_plan", "POST", f"{SESSION_PATH}:approvePlan", api.approve_plan),
    Route("archive", "POST", f"{SESSION_PATH}:archive", api.archive),
    Route("unarchive", "POST", f"{SESSION_PATH}:unarchive", api.unarchive),
    Route("list_activities", "GET", f"{SESSION_PATH}/activities", api.list_activities),
    Route("get_activity", "GET", f"{SESSION_PATH}/activities/([^/]+)", api.get_activity),
)

BODIES: dict[str, Json] = {
    "create": {
        "prompt": str,
        "title": str,
        "sourceContext": {"source": str, "githubRepoContext": {"startingBranch": str}},
        "requirePlanApproval": bool,
        "automationMode": str,
    },
    "send_message": {"prompt": str},
}

SOURCE = "name,id,githubRepo(owner,repo,isPrivate,defaultBranch.displayName,branches.displayName)"
CHANGE_SET = "changeSet(source,gitPatch(unidiffPatch,baseCommitId,suggestedCommitMessage))"
SESSION = f"""
    name,id,prompt,title,state,url,createTime,updateTime,archived,requirePlanApproval,
    automationMode,sourceContext(source,githubRepoContext.startingBranch),
    outputs({CHANGE_SET},pullRequest(url,title,description,baseRef,headRef))
"""
ACTIVITY = f"""
    name,id,createTime,originator,description,
    planGenerated.plan(id,steps(id,title,description,index)),planApproved.planId,
    userMessaged.userMessage,agentMessaged.agentMessage,progressUpdated(title,description),
    sessionCompleted,sessionFailed.reason,
    artifacts({CHANGE_SET},bashOutput(command,output,exitCode),media(data,mimeType))
"""
FIELDS = {
    "list_sources": masks.parse(f"nextPageToken,sources({SOURCE})"),
    "get_source": masks.parse(SOURCE),
    "list_sessions": masks.parse(f"nextPageToken,sessions({SESSION})"),
    **dict.fromkeys(("create", "get_session", "archive", "unarchive"), masks.parse(SESSION)),
    "list_activities": masks.parse(f"nextPageToken,activities({ACTIVITY})"),
    "get_activity": masks.parse(ACTIVITY),
}


def check_request(call: Call) -> None:
    paging = ("pageSize", "pageToken", "filter") if call.name.startswith("list_") else ()
    for name in call.query:
        if name not in ("fields", *paging):
            raise Refusal(400, f'Unknown name "{name}": Cannot bind query parameter.')
    if call.body is not None:
        check_body(call.body, BODIES.get(call.name, {}))


def requested_mask(call: Call) -> list[masks.Path]:
    mask = masks.parse(call.query.get("fields") or "*")
    masks.check(mask, FIELDS.get(call.name, [()]))
    return mask
