"""Every write that a person or an assistant can ask for. Each takes an actor and may refuse."""
