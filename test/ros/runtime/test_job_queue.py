"""Messages keep their order past a worker, and past two subscriptions to one topic."""

import random
from concurrent.futures import Future

import pytest

from ep_planner.ros.runtime.job_queue import JobQueue
from ep_planner.ros.runtime.sequence_numbers import DuplicateFilter, PublisherCount


class Worker:
    """It works only when told to."""

    def __init__(self):
        self.pending = []

    def submit(self, function):
        self.pending.append((function, Future()))
        return self.pending[-1][1]

    def work(self):
        function, future = self.pending.pop(0)
        try:
            future.set_result(function())
        except ZeroDivisionError as error:
            future.set_exception(error)


def job(done, number, slow):
    done.append((yield lambda: number) if slow else number)


@pytest.mark.parametrize("latest_only", [False, True])
def test_jobs_end_in_order_and_a_barrier_waits_for_all_before_it(latest_only):
    rng, worker, done, barriers = random.Random(1), Worker(), [], []
    queue = JobQueue(worker, lambda: None, latest_only)
    for number in range(300):
        queue.submit(job(done, number, rng.random() < 0.4))
        barriers.append(queue.barrier())
        while worker.pending and (rng.random() < 0.3 or number == 299):
            worker.work()
            queue.advance()
        last = done[-1] if done else -1
        assert [barrier() for barrier in barriers] == [earlier <= last for earlier in range(number + 1)]
        assert queue.idle == (last == number)
    assert done == sorted(set(done)) and done[-1] == 299
    assert (len(done) < 300) == latest_only


def test_a_workers_exception_comes_back_to_its_job_and_wakes_the_queue():
    def failing():
        try:
            yield lambda: 1 / 0
        except ZeroDivisionError:
            events.append("caught")

    worker, events = Worker(), []
    queue = JobQueue(worker, lambda: events.append("woken"))
    queue.submit(failing())
    worker.work()
    queue.advance()
    assert events == ["woken", "caught"] and queue.idle


@pytest.mark.parametrize(
    ("heard", "taken"),
    [
        ("A a B b", "ab"),  # capitals come on the reliable subscription
        ("a A x b B", "axb"),
        ("A B x", "abx"),
        ("a b A B", "ab"),
        ("b c A B C", "bcabc"),  # a was lost and sent again
    ],
)
def test_a_message_is_taken_once_unless_it_overtook_a_lost_one(heard, taken):
    copies = DuplicateFilter()

    def take(key):
        return copies.take_reliable(key.lower()) if key.isupper() else copies.take_best_effort(key)

    assert "".join(key.lower() for key in heard.split() if take(key)) == taken


@pytest.mark.parametrize(
    ("numbers", "publishers"), [([], 0), ([1, 2, 9], 1), ([7, 8, 1, 9, 2], 2), ([1, 1, 1, 2, 2, 2], 3)]
)
def test_publishers_are_counted_by_their_sequence_numbers(numbers, publishers):
    count = PublisherCount()
    for number in numbers:
        count.update(number)
    assert count.heard == publishers
    count.at_most(1)
    assert count.heard == min(publishers, 1)
