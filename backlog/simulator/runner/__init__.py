from backlog.simulator.runner.autopilot import Autopilot, Script
from backlog.simulator.runner.job import Job
from backlog.simulator.runner.simulator import Refused, RunnerSimulator

__all__ = ["Autopilot", "Job", "Refused", "RunnerSimulator", "Script"]
