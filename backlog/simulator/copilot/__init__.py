from backlog.simulator.copilot.simulator import CopilotSimulator
from backlog.simulator.copilot.task import Task

__all__ = ["CopilotSimulator", "Task"]
