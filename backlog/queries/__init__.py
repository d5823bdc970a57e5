"""Every read. Answers come from the database, never from an agent."""
