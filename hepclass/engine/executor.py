"""Running tasks in parallel. A stage uses `Executor` in the same way for threads and Dask."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice
from typing import Any, Generic, TypeVar

Argument = TypeVar("Argument")
Returned = TypeVar("Returned")


class Executor:
    """Runs tasks in this process's threads; the heavy libraries all release the GIL."""

    remote = False

    def __init__(self, threads: int) -> None:
        self.threads = threads

    def threads_each(self, n_tasks: int) -> int:
        """How many threads one of `n_tasks` tasks that run side by side may use itself."""
        return max(1, self.threads // max(1, n_tasks))

    def task_memory(self) -> int | None:
        """The bytes that a task may take, if it runs in a job with a limit of its own."""
        return None

    def map(
        self,
        function: Callable[[Argument], Returned],
        tasks: Iterable[Argument],
        *,
        width: int | None = None,
    ) -> Iterator[Returned]:
        """The results, in order. At most `width` tasks run on one machine at once.

        The function, the tasks and the results must pickle, since Dask may run them.
        """
        workers = min(self.threads, width or self.threads)
        if workers == 1:
            yield from map(function, tasks)
            return
        pool, wait = ThreadPoolExecutor(workers), True
        try:
            yield from in_order(lambda task: pool.submit(function, task), tasks, 2 * workers)
        except KeyboardInterrupt:  # Do not make the user wait for tasks that are under way.
            wait = False
            raise
        finally:
            pool.shutdown(wait, cancel_futures=True)

    def close(self) -> None:
        """Release any remote workers."""


def in_order(
    submit: Callable[[Argument], Any],
    tasks: Iterable[Argument],
    window: int,
    result_of: Callable[[Future[Any]], Any] = Future.result,
) -> Iterator[Any]:
    """The results of futures, submitted at most `window` ahead so that memory stays bounded."""
    waiting = iter(tasks)
    futures = deque(submit(task) for task in islice(waiting, window))
    while futures:
        result = result_of(futures.popleft())
        futures.extend(submit(task) for task in islice(waiting, 1))
        yield result


def thread_map(
    function: Callable[[Argument], Returned], items: Iterable[Argument], threads: int
) -> list[Returned]:
    """`function` over `items` in this process, for kernels that share their arrays."""
    tasks = list(items)
    return list(Executor(max(1, min(threads, len(tasks)))).map(function, tasks))


@contextmanager
def serial_blas() -> Iterator[None]:
    """Limit BLAS to one thread, even if NumPy was imported before `start_pools_with`."""
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1, user_api="blas"):
        yield


class Lazy(Generic[Returned]):
    """A large value for tasks: threads share one copy, and a remote worker loads its own."""

    def __init__(self, load: Callable[[], Returned]) -> None:
        self._load = load
        self._loaded: list[Returned] = []
        self._lock = threading.Lock()

    def get(self) -> Returned:
        with self._lock:
            if not self._loaded:
                self._loaded.append(self._load())
            return self._loaded[0]

    def __reduce__(self) -> tuple[Any, ...]:
        return Lazy, (self._load,)
