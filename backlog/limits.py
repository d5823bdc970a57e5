"""The most that anyone may enter, in characters unless the name says otherwise."""

TITLE = 300
DESCRIPTION = 50_000
CRITERION = 1_000
CRITERIA_COUNT = 100
PROMPT = 200_000
INSTRUCTIONS = 20_000
BLOCKERS_COUNT = 100
NOTE = 20_000
BRANCH = 255
REPOSITORY = 140
LABEL = 50
LABELS_COUNT = 30
KEY = 1_000
COMMAND = 2_000
MODEL = 200
CAP = 10_000
FIX_ROUNDS_COUNT = 10
BOTS_COUNT = 20
LINE_COMMENTS_COUNT = 50
LINE_COMMENT = 1_500
STEPS_COUNT = 100
CONTEXT = 20_000
USERNAME = 64
PASSWORD = 1_000
SELECTION_COUNT = 500
QUEUE_COUNT = 25_000
LARGEST_ID = 2**63 - 1

# Room for the longest prompt, even as emoji, which a form or JSON spells in 12 bytes each.
REQUEST_BYTES = 4 * 2**20
# From an agent or the forge. A page of activities can hold many patches and screenshots.
ANSWER_BYTES = 64 * 2**20
REMOTE_ID = 200
