import threading

from gate.scheduler.workers import Workers


def test_a_job_never_waits_for_another_and_takes_over_an_idle_thread():
    workers, release, threads = Workers(), threading.Event(), []
    workers.start("hung", release.wait)
    for _ in range(3):
        workers.start("quick", lambda: threads.append(threading.current_thread())).wait()
    assert (len(threads), len(set(threads)), [job.label for job in workers.jobs]) == (3, 1, ["hung"])
    release.set()
    workers.join()
    assert not workers.is_working_on("hung")
