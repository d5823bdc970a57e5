"""A model on loopback that follows a script, for driving the real Claude Code and Codex.

    with ScriptedModel([Write("a.txt", "hello"), Run("cat a.txt"), Say("Done.")]) as model:
        settings = model.agent_settings("claude", tmp_path)    # the [agents.claude] table

It speaks Anthropic's /v1/messages and OpenAI's /v1/responses streams. Each request that offers
tools takes the next step, and more can be added to `steps` at any time. With none left it says
"Done." A turn ends at a `Say`. Codex can `Plan` and `Ask` only in plan mode, and its tools
are those of gpt-5.5, which the settings choose.
"""

import itertools
import json
import re
import threading
from collections import deque
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

KEY = "sk-dummy-key-for-the-scripted-model"
# Of each answer.
INPUT_TOKENS, OUTPUT_TOKENS = 1000, 50
numbers = itertools.count(1)


@dataclass
class Say:
    text: str


@dataclass
class Write:
    """A new file, whose path is relative to the clone. The text gets a final line break."""

    path: str
    text: str


@dataclass
class Run:
    command: str


@dataclass
class Plan:
    text: str


@dataclass
class Ask:
    question: str
    choices: list[str]


@dataclass
class Fail:
    """Answers every request from here on with that status: 401, or 429 for a spent quota."""

    status: int


class Hang:
    """Answers nothing until the model is closed."""


@dataclass
class Call:
    """One of the program's own tools."""

    name: str
    input: dict | str


class ScriptedModel:
    def __init__(self, steps=()):
        self.steps = deque(steps)
        # The body of each request that took a step.
        self.requests = []
        self.keys = set()
        self.closed = threading.Event()
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.server.model = self
        self.host = f"127.0.0.1:{self.server.server_port}"

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closed.set()
        self.server.shutdown()
        self.server.server_close()

    def heard(self, text):
        """Whether the text was in the last request, which holds the conversation so far."""
        return json.dumps(text)[1:-1] in json.dumps(self.requests[-1])

    def agent_settings(self, name, folder):
        """The `[agents.NAME]` table that points the program here. Codex's file goes in `folder`."""
        if name == "claude":
            env = {
                "ANTHROPIC_BASE_URL": f"http://{self.host}",
                "ANTHROPIC_API_KEY": KEY,
                "CLAUDE_CODE_MAX_RETRIES": "0",
            }
        else:
            home = Path(folder) / "codex-home"
            home.mkdir(parents=True, exist_ok=True)
            (home / "config.toml").write_text(CODEX_CONFIG.format(host=self.host))
            env = {"CODEX_HOME": str(home), "OPENAI_API_KEY": KEY}
        return {"hosts": [self.host], "env": env}

    def agent_toml(self, name, folder):
        """The same, as text for the runner's settings file."""
        settings = self.agent_settings(name, folder)
        env = ", ".join(f"{key} = {json.dumps(value)}" for key, value in settings["env"].items())
        return f"[agents.{name}]\nhosts = {json.dumps(settings['hosts'])}\nenv = {{ {env} }}\n"

    def next_step(self, request):
        if self.steps and isinstance(self.steps[0], Fail):
            return self.steps[0]
        # Codex's newer models get their tools in the input.
        has_tools = request.get("tools") or any("tools" in i for i in request.get("input", []))
        if not has_tools or request.get("text", {}).get("format"):
            return Say("A title")
        self.requests.append(request)
        return self.steps.popleft() if self.steps else Say("Done.")


CODEX_CONFIG = """\
model = "gpt-5.5"
model_provider = "scripted"
check_for_update_on_startup = false
web_search = "disabled"
analytics.enabled = false
feedback.enabled = false
features.plugins = false

[model_providers.scripted]
name = "Scripted"
base_url = "http://{host}/v1"
env_key = "OPENAI_API_KEY"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0
"""

ERRORS = {
    ("messages", 401): {"type": "authentication_error", "message": "invalid x-api-key"},
    ("messages", 429): {"type": "rate_limit_error", "message": "Too many tokens this minute"},
    ("responses", 401): {"code": "invalid_api_key", "message": f"Incorrect API key: {KEY}"},
    ("responses", 429): {"type": "insufficient_quota", "message": "You are out of credit"},
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        # Codex tries a WebSocket first, and takes this as its cue to use plain HTTP.
        self.send_error(426 if self.headers["Upgrade"] else 404)

    def do_POST(self):
        model = self.server.model
        api = self.path.partition("?")[0].removeprefix("/v1/")
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if api not in ("messages", "responses"):
            return self.send_error(404)
        model.keys.add(self.headers["X-Api-Key"] or self.headers["Authorization"])
        request = json.loads(body)
        match step := model.next_step(request):
            case Hang():
                return model.closed.wait()
            case Fail(status):
                error = ERRORS.get((api, status), {"type": "api_error", "message": "It broke"})
                body = json.dumps({"type": "error", "error": error})
                return self.answer(status, "application/json", body)
        if api == "messages":
            events = anthropic_events(for_claude(step, request, model.steps), request)
        else:
            events = openai_events(for_codex(step))
        stream = "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events)
        return self.answer(200, "text/event-stream", stream)

    def answer(self, status, content_type, text):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


def described(choices):
    return [{"label": choice, "description": f"Go with {choice}"} for choice in choices]


def for_claude(step, request, later):
    match step:
        case Write(path, text):
            return Call("Write", {"file_path": path, "content": f"{text}\n"})
        case Run(command):
            return Call("Bash", {"command": command})
        case Ask(question, choices):
            asked = {"question": question, "header": "Choice", "options": described(choices)}
            return Call("AskUserQuestion", {"questions": [{**asked, "multiSelect": False}]})
        case Plan(text):
            # As the real model does, it first writes the file that the program names.
            files = re.findall(r"/[\w./-]+/plans/[\w-]+\.md", json.dumps(request))
            if not files:
                return Call("ExitPlanMode", {"plan": text})
            later.appendleft(Call("ExitPlanMode", {}))
            return Call("Write", {"file_path": files[-1], "content": text})
    return step


def for_codex(step):
    match step:
        case Write(path, text):
            lines = "".join(f"+{line}\n" for line in text.split("\n"))
            return Call(
                "apply_patch", f"*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch"
            )
        case Run(command):
            return Call("exec_command", {"cmd": command})
        case Ask(question, choices):
            asked = {"question": question, "header": "Choice", "options": described(choices)}
            return Call("request_user_input", {"questions": [{**asked, "id": "choice"}]})
        case Plan(text):
            return Say(f"<proposed_plan>\n{text}\n</proposed_plan>")
    return step


def anthropic_events(step, request):
    number = next(numbers)
    if isinstance(step, Say):
        block, stop = {"type": "text", "text": ""}, "end_turn"
        delta = {"type": "text_delta", "text": step.text}
    else:
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": step.name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step.input)}
        stop = "tool_use"
    message = {
        "id": f"msg_{number}",
        "type": "message",
        "role": "assistant",
        "model": request["model"],
        "content": [],
        "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": 0},
    }
    usage = {"output_tokens": OUTPUT_TOKENS}
    return [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage},
        {"type": "message_stop"},
    ]


def openai_events(step):
    number = next(numbers)
    events = [{"type": "response.created", "response": {"id": f"resp_{number}"}}]
    if isinstance(step, Say):
        item = {"type": "message", "id": f"msg_{number}", "role": "assistant", "content": []}
        events += [
            {"type": "response.output_item.added", "item": item},
            {"type": "response.output_text.delta", "item_id": item["id"], "delta": step.text},
        ]
        item = {**item, "content": [{"type": "output_text", "text": step.text}]}
    else:
        item = {"call_id": f"call_{number}", "name": step.name}
        if isinstance(step.input, str):
            item |= {"type": "custom_tool_call", "input": step.input}
        else:
            item |= {"type": "function_call", "arguments": json.dumps(step.input)}
    usage = {
        "input_tokens": INPUT_TOKENS,
        "output_tokens": OUTPUT_TOKENS,
        "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
    }
    return [
        *events,
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": f"resp_{number}", "usage": usage}},
    ]
