"""CPU performance counters whose every value is exact, a marked estimate, or unavailable with its cause."""

from __future__ import annotations

import json
import threading
from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Literal, NamedTuple, TypeVar, final

from . import _native

__all__ = ["Capability", "Counters", "Event", "Reading", "capabilities", "events"]
__version__: str = _native.VERSION


@dataclass(frozen=True, kw_only=True)
class Reading:
    """What one event came to. `value` is None when it is unavailable; `reason` is None when it is exact."""

    name: str
    value: int | float | None
    quality: Literal["exact", "estimated", "unavailable"]
    unit: str
    source: str
    scope: str
    note: str | None
    coverage: float | None
    cause: str | None
    reason: str | None
    remedy: str | None


@dataclass(frozen=True, kw_only=True)
class Event:
    """A name that `Counters` takes. Where it does not open on this machine, `reason` says why."""

    name: str
    kind: str
    pmu: str | None
    description: str
    opens: bool | None
    cause: str | None
    reason: str | None
    remedy: str | None


@dataclass(frozen=True, kw_only=True)
class Capability:
    """Something that a machine may be able to measure. Unless `status` is "yes", `reason` says why not."""

    name: str
    status: Literal["yes", "limited", "no"]
    cause: str | None
    reason: str | None
    remedy: str | None


_Record = TypeVar("_Record", Reading, Event, Capability)


def _records(kind: type[_Record], document: str) -> list[_Record]:
    names = [field.name for field in fields(kind)]
    return [kind(**{name: item.get(name) for name in names}) for item in json.loads(document)]


class _Outcome(NamedTuple):
    readings: list[Reading]
    derived: list[Reading]
    text: str


@final
class Counters:
    """Counts events over a `with` block, for the thread that enters it or for the whole process.

    Events are in perf's syntax. A wrong one raises ValueError; one that this machine cannot count is no
    error, and its reading says why. Each block replaces the readings of the one before.
    """

    def __init__(self, *events: str, target: Literal["thread", "process"] = "thread") -> None:
        if not events:
            raise ValueError('name at least one event, as in Counters("instructions", "page-faults")')
        for event in events:
            if not isinstance(event, str):
                raise TypeError(f"each event is a str argument of its own, not {type(event).__name__}")
        if target not in ("thread", "process"):
            raise ValueError(f'the target is "thread" or "process", not {target!r}')
        self._plan = _native.Plan(events, target == "process")
        self._in_use = threading.Lock()
        self._window: _native.Window | None = None
        self._outcome: _Outcome | None = None

    def __enter__(self) -> Counters:
        window = self._plan.open()
        if not self._in_use.acquire(blocking=False):
            window.stop()
            raise RuntimeError("these counters are already in a with block; make another Counters")
        self._window, self._outcome = window, None
        window.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if self._window is None:
            raise RuntimeError("these counters are not in a with block")
        try:
            readings, derived, text = self._window.stop()
            self._outcome = _Outcome(_records(Reading, readings), _records(Reading, derived), text)
        finally:
            self._window = None
            self._in_use.release()

    def _ended(self) -> _Outcome:
        if self._outcome is None:
            raise RuntimeError("there are no readings until the with block has ended")
        return self._outcome

    @property
    def readings(self) -> list[Reading]:
        """One for each event, in the order in which they were named."""
        return list(self._ended().readings)

    @property
    def derived(self) -> list[Reading]:
        """The ratios that the events allow, such as "ipc"."""
        return list(self._ended().derived)

    def __getitem__(self, name: str) -> Reading:
        """The reading or ratio of that name."""
        for reading in self:
            if reading.name == name:
                return reading
        raise KeyError(name)

    def __iter__(self) -> Iterator[Reading]:
        """The readings, then the ratios."""
        return iter(self.readings + self.derived)

    def __contains__(self, name: object) -> bool:
        return any(reading.name == name for reading in self)

    def __str__(self) -> str:
        return "no readings yet" if self._outcome is None else self._outcome.text


def events() -> list[Event]:
    """The events that have a name on this machine, and whether each opens."""
    return _records(Event, _native.events())


def capabilities() -> list[Capability]:
    """What this machine can measure for this user, why not the rest, and the fix."""
    return _records(Capability, _native.capabilities())
