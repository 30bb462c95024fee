"""Runs against the installed package."""

import mmap
import os
import pickle
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata, resources
from typing import Any

import pytest

import cyclometer
from cyclometer import Counters


def touch(pages: int) -> None:
    """Causes one page fault for each page."""
    with mmap.mmap(-1, pages * mmap.PAGESIZE, flags=mmap.MAP_PRIVATE) as memory:
        memory.madvise(mmap.MADV_NOHUGEPAGE)
        for page in range(pages):
            memory[page * mmap.PAGESIZE] = 1


def faults(counters: Counters) -> int:
    reading = counters["page-faults"]
    assert (reading.quality, reading.cause, reading.reason, reading.remedy) == ("exact", None, None, None)
    assert isinstance(reading.value, int)
    return reading.value


def on_a_thread(work: Callable[[], object]) -> None:
    with ThreadPoolExecutor(1) as pool:
        pool.submit(work).result()


def open_descriptors() -> int:
    return len(os.listdir("/proc/self/fd"))


def test_each_block_counts_its_own_pages() -> None:
    counters = Counters("page-faults")
    for pages in [3000, 1000]:
        touch(500)
        with counters:
            touch(pages)
        touch(500)
        assert pages <= faults(counters) <= pages + 50


def test_each_value_has_its_mark() -> None:
    with Counters("page-faults,user-time", "instructions", "task-clock", "wall-time") as counters:
        touch(1000)
    exact, sampled, instructions, *_ = counters.readings
    assert (exact.name, exact.unit) == ("page-faults", "events")
    assert exact.scope.startswith("calling thread only")
    assert (sampled.quality, sampled.cause, sampled.unit) == ("estimated", "imprecise", "ns")
    if instructions.quality == "unavailable":
        assert instructions.value is None
        assert instructions.reason
        assert instructions.reason in str(counters)
        assert instructions.remedy or instructions.cause != "no-hardware"
    else:
        assert instructions.value is not None
        assert instructions.value > 1000
    assert counters.derived == [counters["cpus-utilized"]]
    assert "page-faults" in counters
    assert "cycles" not in counters
    assert f"{faults(counters):,}  page-faults" in str(counters)
    assert "≈" in str(counters)
    assert pickle.loads(pickle.dumps(counters.readings)) == counters.readings


def test_blocks_nest() -> None:
    with Counters("page-faults") as outer:
        touch(3000)
        with Counters("page-faults") as inner:
            touch(1000)
    assert 1000 <= faults(inner) <= 1050
    assert 4000 <= faults(outer) <= 4200


def test_only_the_process_target_sees_other_threads() -> None:
    with Counters("page-faults", target="process") as process, Counters("page-faults") as thread:
        on_a_thread(lambda: touch(3000))
    assert faults(thread) < 1000
    assert 3000 <= faults(process) < 4000


@pytest.mark.parametrize(
    ("events", "options", "error", "words"),
    [
        (["page-fautls"], {}, ValueError, "nearest: page-faults"),
        (["{cycles"], {}, ValueError, "column"),
        ([""], {}, ValueError, "expected an event"),
        (["\udce9"], {}, ValueError, "surrogates"),
        ([], {}, ValueError, "at least one event"),
        ([["cycles"]], {}, TypeError, "not list"),
        (["cycles"], {"target": "cpu"}, ValueError, "not 'cpu'"),
    ],
)
def test_a_wrong_request(events: list[Any], options: dict[str, Any], error: type[Exception], words: str) -> None:
    with pytest.raises(error, match=words):
        Counters(*events, **options)


def test_an_exception_passes_and_the_block_is_counted() -> None:
    counters, before = Counters("page-faults"), open_descriptors()
    with pytest.raises(KeyboardInterrupt), counters:
        touch(1000)
        raise KeyboardInterrupt
    assert 1000 <= faults(counters) <= 1050
    assert open_descriptors() == before


def test_use_at_the_wrong_time() -> None:
    counters = Counters("page-faults")
    with pytest.raises(RuntimeError, match="not in a with block"):
        counters.__exit__(None, None, None)
    with counters:
        with pytest.raises(RuntimeError, match="until the with block has ended"):
            counters["page-faults"]
        with pytest.raises(RuntimeError, match="already in a with block"):
            counters.__enter__()
        with pytest.raises(RuntimeError, match="already in a with block"):
            on_a_thread(counters.__enter__)
        touch(1000)
    assert faults(counters) >= 1000
    with pytest.raises(KeyError, match="cycles"):
        counters["cycles"]


def test_threads_count_apart() -> None:
    sizes = [1000, 2000, 3000, 4000]
    barrier = threading.Barrier(len(sizes))

    def work(counters: Counters, pages: int) -> Counters:
        with counters:
            barrier.wait()
            touch(pages)
            barrier.wait()
        return counters

    with ThreadPoolExecutor(len(sizes)) as pool:
        counted = pool.map(work, [Counters("page-faults") for _ in sizes], sizes)
        assert [faults(counters) // 100 * 100 for counters in counted] == sizes


def test_a_block_that_ends_on_another_thread_is_unavailable() -> None:
    counters, before = Counters("page-faults"), open_descriptors()
    counters.__enter__()
    on_a_thread(lambda: counters.__exit__(None, None, None))
    reading = counters["page-faults"]
    assert (reading.value, reading.reason) == (None, "the block ended on another thread than it began on")
    with counters:
        touch(1000)
    assert faults(counters) >= 1000
    assert open_descriptors() == before


def test_a_forked_child_gets_none_of_its_parent_s_counts() -> None:
    with Counters("page-faults") as counters:
        child = os.fork()
        touch(5000)
    if child == 0:
        try:
            assert counters["page-faults"].value is None
            assert "fork" in str(counters)
            with counters:
                touch(5000)
            assert 5000 <= faults(counters) < 6000
            os._exit(0)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
    assert 5000 <= faults(counters) < 7000


def test_a_forked_child_counts_its_own_process() -> None:
    counters = Counters("page-faults", target="process")
    child = os.fork()
    if child == 0:
        try:
            with counters:
                touch(5000)
            os._exit(0 if 5000 <= faults(counters) < 7000 else 1)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0


def test_the_list_agrees_with_counting() -> None:
    events = {event.name: event for event in cyclometer.events()}
    assert (events["page-faults"].kind, events["page-faults"].opens) == ("software", True)
    assert events["instructions"].description
    with Counters("instructions") as counters:
        touch(1000)
    if not events["instructions"].opens:
        assert counters["instructions"].cause == events["instructions"].cause
    assert all(event.reason for event in events.values() if event.opens is False)


def test_capabilities_say_why_not() -> None:
    capabilities = {capability.name: capability for capability in cyclometer.capabilities()}
    assert capabilities["accounting"].status == "yes"
    for capability in capabilities.values():
        assert (capability.status == "yes") == (capability.reason is None)
        assert "cargo add" not in (capability.remedy or "")


def test_the_package_is_typed_and_abi3() -> None:
    assert cyclometer.__version__ == metadata.version("cyclometer")
    assert "-abi3-" in (metadata.distribution("cyclometer").read_text("WHEEL") or "")
    assert {"py.typed", "_native.pyi"} <= {file.name for file in resources.files(cyclometer).iterdir()}
