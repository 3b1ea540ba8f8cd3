import pytest

from panewise.worker.warmup import warm_up

pytest.register_assert_rewrite("tests.service.rig")

from tests.service.rig import SMALL, Job  # noqa: E402


@pytest.fixture
def new_job(brokers, caplog):
    """Makes a `Job` from its arguments. Workers that outlive the test are stopped."""
    caplog.set_level("INFO", "panewise")
    warm_up(SMALL)
    jobs = []

    def make(*arguments, brokers=brokers, **options):
        jobs.append(Job(brokers, *arguments, **options))
        return jobs[-1]

    yield make
    for job in jobs:
        for worker in job.workers:
            worker.close()
