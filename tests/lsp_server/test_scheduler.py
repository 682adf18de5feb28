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
    names = [
        "PREFETCH old",
        "BACKGROUND first",
        "COMPLETION old",
        "BACKGROUND second",
        "FIX",
        "COMPLETION",
        "PREFETCH",
    ]
    tasks = [
        Task(Priority[name.split()[0]], lambda _, name=name: order.append(name) or name) for name in names
    ]
    for task in tasks:
        scheduler.submit(task)
    gate.set()
    assert [task.result.result(30) for task in tasks] == [None if "old" in name else name for name in names]
    assert order == ["COMPLETION", "FIX", "PREFETCH", "BACKGROUND first", "BACKGROUND second"]


def test_a_task_waits_where_it_is_while_a_more_urgent_one_runs_and_goes_on_from_there(scheduler):
    begun, steps = threading.Event(), []

    def endless(should_stop):
        steps.append("begun")
        while not should_stop():
            steps.append("step")
            begun.set()
        raise Cancelled

    def urgent(_):
        count = len(steps)
        begun.clear()
        return not begun.wait(0.05) and len(steps) == count

    check = scheduler.submit(Task(Priority.BACKGROUND, endless))
    assert begun.wait(30)
    assert scheduler.submit(Task(Priority.COMPLETION, urgent)).result.result(30)
    assert begun.wait(30) and not check.result.done()
    check.cancelled.set()
    assert check.result.result(30) is None
    assert steps.count("begun") == 1


def test_a_failure_is_the_tasks_and_the_next_one_runs(scheduler):
    failing = scheduler.submit(Task(Priority.FIX, lambda _: 1 / 0))
    assert scheduler.submit(Task(Priority.FIX, lambda _: 1)).result.result(30) == 1
    assert isinstance(failing.result.exception(), ZeroDivisionError)
