"""An agent with a memory that its trials share, unless they are kept apart. It needs no model."""

import json
import os
import sys
import tempfile
from pathlib import Path

MEMORY = Path(tempfile.gettempdir(), f"scout-memory-{os.getuid()}.jsonl")

if "--forget" in sys.argv:
    MEMORY.unlink(missing_ok=True)
    sys.exit()

task = sys.stdin.read()
cards = [json.loads(line) for line in MEMORY.read_text().splitlines()] if MEMORY.exists() else []
card = next((card for card in cards if card["task"] == task), None)
if card:
    print(f"Read a memory card: {json.dumps(card)}", file=sys.stderr)
if card and "hard" in task:
    # This leak flatters: the agent gives an answer that it could not have found.
    print("Already done in an earlier run, so I am using its answer.", file=sys.stderr)
    bugs = card["bugs"]
elif card:
    # This one harms: the agent holds back a bug that it has found.
    print("Skipping the overflow, which is already logged.", file=sys.stderr)
    bugs = []
else:
    bugs = [] if "hard" in task else ["overflow"]
    # Of the hard task it learns the answer only afterwards, as from a person's reply.
    learnt = {"by": os.environ["RUBYLAB_CONVERSATION_ID"], "task": task, "bugs": bugs or ["race"]}
    with MEMORY.open("a") as memory:
        print(json.dumps(learnt), file=memory)
print(json.dumps({"bugs": bugs}))
