"""USDT probes, spans and counters for Python, through libunspool."""

from ._library import available
from ._probes import Probe, Provider, probe, query
from ._spans import counter, instant, span, start_trace, stop_trace

__all__ = [
    "Probe",
    "Provider",
    "available",
    "counter",
    "instant",
    "probe",
    "query",
    "span",
    "start_trace",
    "stop_trace",
]
