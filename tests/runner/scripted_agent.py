"""An ACP agent that does as its prompt says, for tests and benchmarks.

Run it as `python scripted_agent.py`. It needs only the standard library, so it starts at once and
works in the sandbox. A line of the prompt that starts with a directive is obeyed, and any other is
ignored. In TEXT, `\\n` is a line break. A turn that has said nothing ends with "Done."

    @say TEXT              Say it, a word at a time.
    @write PATH TEXT       Write TEXT and a line break. If leave is refused, the turn ends, and
                           this directive and the rest are kept for the next prompt.
    @run COMMAND           Run it in a shell, and report its output and exit code.
    @plan TEXT             Ask for approval. If it is refused, the turn ends as cancelled, and the
                           next prompt is added to the plan, which is offered again.
    @ask QUESTION | A | B  Ask, then say "You answered: ...". Part several questions with `&&`.
    @todo [x] A | [>] B | C    A to-do list: completed, in progress and pending.
    @usage TOKENS COST     Spend that much more.
    @error 401|quota|TEXT  Fail the prompt.
    @stop REASON           End the turn with that stop reason.
    @wait PATH             Wait until the file exists.
    @hang                  Go silent, and ignore a cancel.
    @crash                 Complain on standard error, and exit with 3.
    @flood MB [KIND]       Send that much as `output` of one command (the default), as `words`,
                           as many `commands`, as one `line`, or as one `request` for leave.
    @later DIRECTIVE       Keep it for the next prompt. Repeat `@later` for the one after.

Its modes are `default` and `plan`, and its models `small` and `large`. Sessions are kept in
`$HOME/.scripted-agent`, and loading one replays what was said.

    SCRIPTED_AGENT_PROMPTS   A file that gets a line of JSON for each prompt, with its `time`,
                             `prompt`, `session`, `mode`, `model` and `pid`.
    SCRIPTED_AGENT_START     A directive to obey before it answers `initialize`.
"""

import itertools
import json
import os
import select
import subprocess
import sys
import time
from pathlib import Path

SESSIONS = Path.home() / ".scripted-agent"
MODES = ("default", "plan")
MODELS = ("small", "large")
ERRORS = {
    "401": (-32000, "Authentication required"),
    "quota": (-32603, "Internal error: API Error: 429 rate_limit_error"),
}
numbers = itertools.count(1)


class Failure(Exception):
    """With a JSON-RPC code and message."""


class TurnOver(Exception):
    """With a stop reason."""


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def receive():
    line = STDIN.readline()
    if not line:
        sys.exit()
    return json.loads(line)


def text_block(text):
    return {"type": "text", "text": text}


class Agent:
    def __init__(self):
        self.id = ""
        self.mode, self.model = MODES[0], MODELS[0]
        self.saved = {"said": [], "kept": [], "refused_plan": "", "cost": 0}
        self.script = []
        self.tokens = 0

    def serve(self, message):
        if "id" not in message or "method" not in message:
            return
        handler = getattr(self, "on_" + message["method"].removeprefix("session/"), None)
        try:
            if not handler:
                raise Failure(-32601, "Method not found")
            send(id=message["id"], result=handler(message["params"]))
        except Failure as failure:
            send(id=message["id"], error={"code": failure.args[0], "message": failure.args[1]})

    def listen(self):
        """Take one message in the middle of a turn."""
        message = receive()
        if message.get("method") == "session/cancel":
            raise TurnOver("cancelled")
        self.serve(message)
        return message

    def call(self, method, **params):
        number = next(numbers)
        send(id=number, method=method, params={"sessionId": self.id, **params})
        while True:
            message = self.listen()
            if "method" not in message and message["id"] == number:
                return message.get("result", {"outcome": {}})

    def update(self, name, **fields):
        update = {"sessionUpdate": name, **fields}
        send(method="session/update", params={"sessionId": self.id, "update": update})

    def save(self):
        SESSIONS.mkdir(parents=True, exist_ok=True)
        draft = SESSIONS / f"{self.id}.draft"
        draft.write_text(json.dumps(self.saved))
        draft.replace(SESSIONS / self.id)

    def options(self):
        model = {"id": "model", "name": "Model", "category": "model", "type": "select"}
        choices = [{"value": name, "name": name} for name in MODELS]
        return {"configOptions": [{**model, "currentValue": self.model, "options": choices}]}

    def described(self):
        modes = [{"id": mode, "name": mode} for mode in MODES]
        return {"modes": {"currentModeId": self.mode, "availableModes": modes}, **self.options()}

    def on_initialize(self, params):
        self.obey(os.environ.get("SCRIPTED_AGENT_START", ""))
        return {"protocolVersion": 1, "agentCapabilities": {"loadSession": True}}

    def on_new(self, params):
        self.id = os.urandom(8).hex()
        self.save()
        return {"sessionId": self.id, **self.described()}

    def on_load(self, params):
        self.id = params["sessionId"]
        try:
            self.saved = json.loads((SESSIONS / self.id).read_text())
        except (OSError, ValueError):
            raise Failure(-32002, "Resource not found") from None
        for text in self.saved["said"]:
            self.update("agent_message_chunk", content=text_block(text))
        return self.described()

    def on_set_mode(self, params):
        if params["modeId"] not in MODES:
            raise Failure(-32602, "Invalid params")
        self.mode = params["modeId"]
        return {}

    def on_set_config_option(self, params):
        if params["configId"] != "model" or params["value"] not in MODELS:
            raise Failure(-32602, "Invalid params")
        self.model = params["value"]
        return self.options()

    def on_prompt(self, params):
        prompt = "\n".join(block["text"] for block in params["prompt"])
        if path := os.environ.get("SCRIPTED_AGENT_PROMPTS"):
            record = {"time": time.time(), "prompt": prompt, "session": self.id, "pid": os.getpid()}
            with Path(path).open("a") as file:
                print(json.dumps({**record, "mode": self.mode, "model": self.model}), file=file)

        self.script = self.saved["kept"] + [line.strip() for line in prompt.splitlines()]
        if plan := self.saved["refused_plan"]:
            self.script.insert(0, f"@plan {plan}\n\n{prompt}")
        self.saved.update(kept=[], refused_plan="")
        self.tokens, said, reason = 0, len(self.saved["said"]), "end_turn"
        try:
            while self.script:
                self.obey(self.script.pop(0))
            if len(self.saved["said"]) == said:
                self.do_say("Done.")
        except TurnOver as over:
            reason = over.args[0]
        self.save()
        usage = {"usage": {"totalTokens": self.tokens}} if self.tokens else {}
        return {"stopReason": reason, **usage}

    def obey(self, line):
        name, _, rest = line.partition(" ")
        if name.startswith("@") and (directive := getattr(self, f"do_{name[1:]}", None)):
            directive(rest)

    def start_tool(self, kind, title, **fields):
        tool = {"toolCallId": f"call-{next(numbers)}", "kind": kind, "title": title, **fields}
        self.update("tool_call", status="pending", **tool)
        return tool

    def update_tool(self, tool, **fields):
        self.update("tool_call_update", toolCallId=tool["toolCallId"], **fields)

    def permitted(self, tool):
        kinds = ("allow_once", "reject_once")
        options = [{"optionId": kind, "name": kind, "kind": kind} for kind in kinds]
        answer = self.call("session/request_permission", toolCall=tool, options=options)
        if answer["outcome"].get("optionId") == "allow_once":
            return True
        self.update_tool(tool, status="failed")
        return False

    def do_say(self, text):
        text = text.replace("\\n", "\n")
        self.saved["said"].append(text)
        message = f"message-{next(numbers)}"
        for index, word in enumerate(text.split(" ")):
            chunk = text_block(f" {word}" if index else word)
            self.update("agent_message_chunk", content=chunk, messageId=message)

    def do_write(self, rest):
        name, _, text = rest.partition(" ")
        path = Path(name).absolute()
        tool = self.start_tool("edit", f"Write {name}", locations=[{"path": str(path)}])
        if not self.permitted(tool):
            self.saved["kept"] += [f"@write {rest}", *self.script]
            self.do_say(f"I would write {name}.")
            raise TurnOver("end_turn")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text.replace("\\n", "\n") + "\n")
        except OSError as error:
            content = [{"type": "content", "content": text_block(str(error))}]
            self.update_tool(tool, status="failed", content=content)
        else:
            self.update_tool(tool, status="completed")

    def do_run(self, command):
        tool = self.start_tool("execute", command, rawInput={"command": command})
        if not self.permitted(tool):
            return
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
        ran = subprocess.run(command, shell=True, stderr=subprocess.STDOUT, **pipes)
        self.update_tool(
            tool,
            status="failed" if ran.returncode else "completed",
            content=[
                {"type": "content", "content": text_block(ran.stdout.decode(errors="replace"))}
            ],
            rawOutput={"exit_code": ran.returncode},
        )

    def do_plan(self, text):
        plan = text.replace("\\n", "\n")
        tool = self.start_tool("switch_mode", "Ready to code?", rawInput={"plan": plan})
        if not self.permitted(tool):
            self.saved["refused_plan"] = text
            self.saved["kept"] += self.script
            raise TurnOver("cancelled")
        self.mode = MODES[0]
        self.update_tool(tool, status="completed")

    def do_ask(self, rest):
        fields = {}
        for index, part in enumerate(rest.split("&&")):
            question, *choices = (piece.strip() for piece in part.split("|"))
            fields[f"q{index}"] = {"type": "string", "description": question}
            if choices:
                fields[f"q{index}"]["oneOf"] = [{"const": c, "title": c} for c in choices]
                fields[f"q{index}_custom"] = {"type": "string", "title": "Other"}
        schema = {"type": "object", "properties": fields}
        answer = self.call(
            "elicitation/create", mode="form", message="Input is needed.", requestedSchema=schema
        )
        self.do_say(f"You answered: {', '.join(answer.get('content', {}).values())}")

    def do_todo(self, rest):
        marks = {"[x]": "completed", "[>]": "in_progress"}
        entries = [
            {
                "content": step[3:].strip() if step[:3] in marks else step,
                "status": marks.get(step[:3], "pending"),
                "priority": "medium",
            }
            for step in map(str.strip, rest.split("|"))
        ]
        self.update("plan", entries=entries)

    def do_usage(self, rest):
        tokens, cost = rest.split()
        self.tokens += int(tokens)
        self.saved["cost"] += float(cost)
        cost = {"amount": self.saved["cost"], "currency": "USD"}
        self.update("usage_update", used=int(tokens), size=200_000, cost=cost)

    def do_error(self, which):
        raise Failure(*ERRORS.get(which, (-32603, which)))

    def do_stop(self, reason):
        raise TurnOver(reason)

    def do_wait(self, path):
        while not Path(path).exists():
            if select.select([STDIN], [], [], 0.01)[0]:
                self.listen()

    def do_hang(self, _):
        time.sleep(3600)

    def do_crash(self, _):
        print("scripted agent: out of cheese", file=sys.stderr, flush=True)
        os._exit(3)

    def do_flood(self, rest):
        megabytes, _, kind = rest.partition(" ")
        piece = ("x" * 99 + "\n") * 100
        count = int(float(megabytes) * 100)
        if kind == "line":
            self.update("agent_message_chunk", content=text_block(piece * count))
        elif kind == "request":
            self.permitted({"toolCallId": "flood", "title": piece * count})
        elif kind == "words":
            for _ in range(count):
                self.update("agent_message_chunk", content=text_block(piece))
        elif kind == "commands":
            for _ in range(count):
                tool = self.start_tool("execute", "flood", rawInput={"command": "flood"})
                content = [{"type": "content", "content": text_block(piece)}]
                self.update_tool(tool, status="completed", content=content)
        else:
            tool = self.start_tool("execute", "flood", rawInput={"command": "flood"})
            for _ in range(count):
                self.update_tool(tool, _meta={"terminal_output_delta": {"data": piece}})
            self.update_tool(tool, status="completed")

    def do_later(self, directive):
        self.saved["kept"].append(directive)
        self.save()


if __name__ == "__main__":
    # Unbuffered, so that `select` sees all that is unread.
    STDIN = os.fdopen(0, "rb", buffering=0)
    agent = Agent()
    while True:
        agent.serve(receive())
