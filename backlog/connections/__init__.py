"""The way to each agent, the runners and the forge, and what each allows us."""
