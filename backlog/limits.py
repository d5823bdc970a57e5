"""The most that anyone may enter, in characters unless the name says otherwise."""

TITLE = 300
DESCRIPTION = 50_000
CRITERION = 1_000
CRITERIA_COUNT = 100
PROMPT = 200_000
NOTE = 20_000
BRANCH = 255
REPOSITORY = 140
LABEL = 50
LABELS_COUNT = 30
KEY = 1_000
CAP = 10_000
