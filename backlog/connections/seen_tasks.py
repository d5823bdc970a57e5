"""What searches have learnt of an agent's tasks, shared by all workers and kept over a restart."""

from collections.abc import Collection
from dataclasses import dataclass

from backlog.models import AgentSession, SeenTask


@dataclass(frozen=True)
class StoredTasks:
    agent: str

    def note(self, task_id: str, markers: Collection[str]) -> None:
        seen = SeenTask(agent=self.agent, remote_id=task_id, markers=" ".join(markers))
        SeenTask.objects.bulk_create([seen], ignore_conflicts=True)

    def ruled_out(self, task_ids: Collection[str], marker: str) -> set[str]:
        seen = SeenTask.objects.filter(agent=self.agent, remote_id__in=task_ids)
        # A task whose prompt the board already has needs no read at all.
        sessions = AgentSession.objects.filter(account=self.agent, remote_id__in=task_ids)
        others = sessions.exclude(prompt="").exclude(prompt__contains=marker)
        return {
            *seen.exclude(markers__contains=marker).values_list("remote_id", flat=True),
            *others.values_list("remote_id", flat=True),
        }
