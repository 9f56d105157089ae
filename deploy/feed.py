"""The Compose stack's example producer: a ward's rosters without end, 1% of them wrongly labelled.

After five minutes the ward drops its limit on nights, which the service then retracts.
"""

import itertools
import os
import time

from stream_acq import Producer
from stream_acq.generators import benchmark

PER_SECOND, CHANGE_AFTER_SECONDS = 50, 300

ward = benchmark("roster")
first_seed = time.time_ns()  # a restart must not repeat rosters: the service would skip them
with Producer(os.environ["STREAM_ACQ_PROBLEM"], os.environ["STREAM_ACQ_BOOTSTRAP"]) as producer:
    for second in itertools.count():
        if second == CHANGE_AFTER_SECONDS:
            ward = ward.without("two-nights-at-most")
        producer.send_many(*ward.examples(PER_SECOND, seed=first_seed + second, flip=0.01))
        producer.flush()
        time.sleep(1)
