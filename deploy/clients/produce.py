"""Send examples, one JSON object a line:  python produce.py HOST:PORT NAME.examples < examples.jsonl"""

import sys
from itertools import islice

from kafka import KafkaProducer

bootstrap, topic = sys.argv[1:]
examples = filter(None, map(bytes.strip, sys.stdin.buffer))

# Idempotence keeps a retry from sending an example twice.
with KafkaProducer(bootstrap_servers=bootstrap, enable_idempotence=True, acks="all") as producer:
    # The client buffers without limit, and reports a failure only when asked: so confirm in rounds.
    while sends := [producer.send(topic, example) for example in islice(examples, 10_000)]:
        for send in sends:
            send.get()
