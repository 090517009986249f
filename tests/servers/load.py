"""Checked traffic that goes on while a test puts a server through some event."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from tests.servers.harness import wait_until


class Load:
    """Calls each job again and again on a thread of its own, with the number of the round."""

    def __init__(self, *jobs: Callable[[int], object]) -> None:
        self.rounds = [0] * len(jobs)
        self._ending = threading.Event()
        self._pool = ThreadPoolExecutor(len(jobs))
        self._runs = [self._pool.submit(self._repeat, *job) for job in enumerate(jobs)]

    def __enter__(self) -> "Load":
        try:
            self.advance()
        except BaseException:
            self._end()
            raise
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self._end()
        if not failure:
            self._raise_failures()

    def advance(self, rounds: int = 5) -> None:
        """Waits until every job has done that many more rounds."""
        goals = [done + rounds for done in self.rounds]

        def reached() -> bool:
            self._raise_failures()
            return all(done >= goal for done, goal in zip(self.rounds, goals))

        wait_until(reached, "the load to make progress")

    def _repeat(self, index: int, job: Callable[[int], object]) -> None:
        while not self._ending.is_set():
            job(self.rounds[index])
            self.rounds[index] += 1

    def _end(self) -> None:
        self._ending.set()
        self._pool.shutdown()

    def _raise_failures(self) -> None:
        for run in self._runs:
            if run.done():
                run.result()
