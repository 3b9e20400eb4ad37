"""tests/programs/test_first_run.py has a program that ends with its pools open."""

from multiprocessing import pool

import pytest
from tf_agents.environments import BatchedPyEnvironment, TFPyEnvironment, suite_gym


def test_closing_an_environment_still_ends_its_threads():
    batch = BatchedPyEnvironment([suite_gym.load("CartPole-v0") for _ in range(2)])
    batch.reset()
    threads = list(batch._pool._pool)
    batch.close()
    assert [thread.is_alive() for thread in threads] == [False, False]
    with pytest.raises(ValueError, match="Pool not running"):
        batch.reset()


def test_a_programs_own_pool_is_still_taken():
    with pool.ThreadPool(1) as own:
        env = TFPyEnvironment(suite_gym.load("CartPole-v0"), isolation=own)
        assert env._pool is own and env.reset().observation.shape == (1, 4)
