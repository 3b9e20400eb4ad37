from tf_agents.environments import TFPyEnvironment, suite_gym


def test_closing_an_isolated_environment_ends_its_thread():
    env = TFPyEnvironment(suite_gym.load("CartPole-v0"), isolation=True)
    env.reset()
    (thread,) = env._pool._pool
    env.close()
    env.close()
    assert not thread.is_alive()
