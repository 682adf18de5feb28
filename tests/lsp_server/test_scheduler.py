"""The order in which tasks run."""

import threading

import pytest

from caveat.core.errors import Cancelled
from caveat.lsp_server.scheduler import Priority, Scheduler, Task


@pytest.fixture
def scheduler():
    return Scheduler(lambda: None, pytest.fail)


def test_the_most_urgent_goes_first_and_only_the_newest_completion_runs(scheduler):
    gate, order = threading.Event(), []
    scheduler.submit(Task(Priority.LOAD, lambda _: gate.wait()))
    names = ["PREFETCH old", "CHECK first", "COMPLETION old", "CHECK second", "FIX", "COMPLETION", "PREFETCH"]
    tasks = [
        Task(Priority[name.split()[0]], lambda _, name=name: order.append(name) or name) for name in names
    ]
    for task in tasks:
        scheduler.submit(task)
    gate.set()
    assert [task.result.result(30) for task in tasks] == [None if "old" in name else name for name in names]
    assert order == ["COMPLETION", "FIX", "CHECK first", "CHECK second", "PREFETCH"]


def test_a_task_gives_way_and_is_taken_up_again_until_it_is_cancelled(scheduler):
    turns = threading.Semaphore(0)

    def endless(should_stop):
        turns.release()
        while not should_stop():
            pass
        raise Cancelled

    check = scheduler.submit(Task(Priority.CHECK, endless))
    assert turns.acquire(timeout=30)
    assert scheduler.submit(Task(Priority.COMPLETION, lambda _: "done")).result.result(30) == "done"
    assert turns.acquire(timeout=30)
    assert not check.result.done()
    check.cancelled.set()
    assert check.result.result(30) is None


def test_a_failure_is_the_tasks_and_the_next_one_runs(scheduler):
    failing = scheduler.submit(Task(Priority.FIX, lambda _: 1 / 0))
    assert scheduler.submit(Task(Priority.FIX, lambda _: 1)).result.result(30) == 1
    assert isinstance(failing.result.exception(), ZeroDivisionError)
