from backlog.simulator.cursor.session import Session
from backlog.simulator.cursor.simulator import CursorSimulator

__all__ = ["CursorSimulator", "Session"]
