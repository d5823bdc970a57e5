"""The program that runs agents on a team's own machine. The board imports only `messages`."""
