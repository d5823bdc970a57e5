from backlog.simulator.jules.session import Session
from backlog.simulator.jules.simulator import JulesSimulator
from backlog.simulator.jules.source import Source

__all__ = ["JulesSimulator", "Session", "Source"]
