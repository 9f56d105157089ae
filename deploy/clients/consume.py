"""Follow the accepted model:  python consume.py HOST:PORT NAME.events"""

import json
import sys
from collections import defaultdict

from kafka import KafkaConsumer

bootstrap, topic = sys.argv[1:]
accepted: dict[int, set[str]] = defaultdict(set)  # by shard

consumer = KafkaConsumer(
    topic,
    bootstrap_servers=bootstrap,
    isolation_level="read_committed",  # not the default; without it, aborted events are read too
    auto_offset_reset="earliest",  # the model is the sum of all events, so each start reads them all
)
for record in consumer:
    event = json.loads(record.value)
    held = accepted[event["shard"]]
    if event["type"] == "accept":
        held.add(event["constraint"])
    elif event["type"] == "retract":
        held.discard(event["constraint"])
    elif event["type"] == "reset":
        held.clear()
    else:
        continue
    print(sum(map(len, accepted.values())), event["type"], event.get("constraint", ""), flush=True)
