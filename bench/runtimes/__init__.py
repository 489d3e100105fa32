"""The runtimes that bench/chains.py measures, one to a file.

Each file defines `runtimes(folder: Path) -> Iterator[Runtime]`, which may build its workload in
that folder. A workload takes the seconds to run as its last argument, and spends them in a known
chain of calls.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from measuring import ROOT

WORKLOADS = ROOT / "tests" / "workloads"


@dataclass
class PerfSetup:
    """What a user who knows the runtime well would do for perf."""

    command: Sequence[object] | None = None  # if it differs, by the runtime's flags
    environment: Mapping[str, str] = field(default_factory=dict)
    call_graph: str = "dwarf"  # or "fp"
    inject: bool = False  # whether there is a jitdump for `perf inject`


@dataclass
class Runtime:
    name: str  # with its version, as the table shows it
    command: Sequence[object]  # less the seconds. `record -p` attaches to this very process.
    chain: Sequence[str]  # outermost first, as unspool names them
    adjacent: bool = True  # whether other frames between those would be wrong
    environment: Mapping[str, str] = field(default_factory=dict)
    warm_up: float = 1.0  # the seconds of CPU that it uses before it reaches the chain, at most
    named_on_attach: bool = True  # if not, the attached figure has no target
    perf: PerfSetup | None = None  # None if no flag would help
    perf_chain: Sequence[str] | None = None  # a part of each of perf's names, if `chain` is not
