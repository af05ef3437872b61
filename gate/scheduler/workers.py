"""Runs each job at once, on a thread that has nothing else to do.

A few threads are kept for the next jobs, as a new one costs a tenth of a passing tick. The standard library's pool
would not do: it never lets a thread go, and the process could not exit while a probe hangs.
"""

import threading
from _thread import LockType
from collections.abc import Callable
from queue import SimpleQueue
from typing import NamedTuple

MOST_IDLE = 2


class Job(NamedTuple):
    label: str
    work: Callable[[], object]
    running: LockType  # Held until the work has ended.

    def wait(self, seconds: float = -1) -> None:
        if self.running.acquire(timeout=seconds):
            self.running.release()


class Workers:
    def __init__(self) -> None:
        self.jobs: list[Job] = []  # Those that have not ended.
        self._idle: list[SimpleQueue[Job]] = []  # Each idle thread waits on a queue of its own.

    def start(self, label: str, work: Callable[[], object]) -> Job:
        try:
            inbox = self._idle.pop()
        except IndexError:
            inbox = SimpleQueue()
            threading.Thread(target=self._serve, args=(inbox,), daemon=True).start()
        job = Job(label, work, threading.Lock())
        job.running.acquire()
        self.jobs.append(job)
        inbox.put(job)
        return job

    def is_working_on(self, label: str) -> bool:
        return any(job.label == label for job in list(self.jobs))

    def join(self) -> None:
        for job in list(self.jobs):
            job.wait()

    def _serve(self, inbox: SimpleQueue[Job]) -> None:
        while self._do(inbox.get(), inbox):
            pass

    def _do(self, job: Job, inbox: SimpleQueue[Job]) -> bool:
        """Whether the thread stays. It is listed as idle before the job ends, so that the next job finds it."""
        try:
            job.work()
            if stays := len(self._idle) < MOST_IDLE:
                self._idle.append(inbox)
            return stays
        finally:
            self.jobs.remove(job)
            job.running.release()
