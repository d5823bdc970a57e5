"""GitHub's REST API, for repositories, pull requests and issues. It only ever reads."""
