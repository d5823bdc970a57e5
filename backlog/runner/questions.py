"""An agent asks with a form. A person answers one question at a time, in words."""

from dataclasses import dataclass
from typing import Any

Value = str | int | float | bool | list[str]
TRUTHS = {"Yes": True, "No": False}


@dataclass
class Question:
    key: str
    text: str
    type: str
    # From what a person sees to what the agent expects.
    choices: dict[str, Any]
    # The field for an answer that is none of the choices.
    other_key: str = ""

    def fill(self, answer: str) -> dict[str, Value] | None:
        """The form's fields for that answer, or None if it has no place for it."""
        values = {title.casefold(): value for title, value in self.choices.items()}
        parts = [answer.strip().casefold()]
        if self.type == "array" and parts[0] not in values:
            parts = [part.strip() for part in parts[0].split(",")]
        if all(part in values for part in parts):
            picked = [values[part] for part in parts]
            return {self.key: picked if self.type == "array" else picked[0]}
        if self.other_key:
            return {self.other_key: answer}
        try:
            return {self.key: {"string": str, "integer": int, "number": float}[self.type](answer)}
        except (KeyError, ValueError):
            return None


def questions_in(message: str, fields: dict[str, dict[str, Any]]) -> list[Question]:
    """`fields` are the properties of the form's JSON schema."""
    questions: list[Question] = []
    for key, field in fields.items():
        options = _options(field)
        last = questions[-1] if questions else None
        if last and last.choices and not options and key.startswith(f"{last.key}_"):
            last.other_key = key
            continue
        # Agents differ on which of these holds the question, and which a mere heading.
        wordings = [text for text in (field.get("title"), field.get("description")) if text]
        asked = [text for text in (*wordings, message) if "?" in text]
        text = asked[0] if asked else "\n\n".join([message, *wordings])
        notes = [f"- {o['title']}: {o['description']}" for o in options if o.get("description")]
        questions.append(
            Question(
                key=key,
                text="\n".join([text, "", *notes]).strip(),
                type=field.get("type", "string"),
                choices={option["title"]: option["const"] for option in options},
            )
        )
    return questions or [Question("", message, "string", {})]


def _options(field: dict[str, Any]) -> list[dict[str, Any]]:
    if field.get("type") == "boolean":
        return [{"title": title, "const": value} for title, value in TRUTHS.items()]
    field = field.get("items", field)
    plain = [{"title": value, "const": value} for value in field.get("enum", [])]
    return field.get("oneOf") or field.get("anyOf") or plain
