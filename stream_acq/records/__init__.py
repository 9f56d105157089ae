"""The rules that records obey, which no fixed list of candidates could hold: they are fitted, then tested."""

from stream_acq.records.nominator import Nominator
from stream_acq.records.nominee import Nominee, can_break, judge, load, revived, save

__all__ = ["Nominator", "Nominee", "can_break", "judge", "load", "revived", "save"]
