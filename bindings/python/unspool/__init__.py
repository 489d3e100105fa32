"""USDT probes for Python, through libunspool."""

from ._library import available
from ._probes import Probe, Provider, probe, query

__all__ = ["Probe", "Provider", "available", "probe", "query"]
