"""Two collector processes feed one DQN learner through a Reverb server on loopback.

python tools/examples/reverb_dqn.py [--steps N]

It needs the real Reverb: the local one serves only its own process.
"""

# ruff: noqa: E402
import argparse
import multiprocessing
import os

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import tfspecs
from tfspecs import agents

agents.install(local_reverb=False)

try:
    import reverb
except ImportError as error:
    raise SystemExit(
        "This example has several processes, so it needs the real Reverb, which cannot be"
        f" imported ({error}). Reverb runs on x86 Linux, with Python 3.11 or older;"
        ' pip install ".[agents]" installs it there. tools/examples/dqn.py needs no Reverb.'
    ) from None

import tensorflow as tf
from dqn import STEPS_PER_SAMPLE, make_agent, messy_cartpole
from tf_agents.drivers.py_driver import PyDriver

COLLECTORS, STEPS_PER_ROUND = 2, 100


def make_agent_for(env: agents.GymnasiumEnvironment):
    spec = tfspecs.remove_empty_entries(tfspecs.exclude(env.observation_spec(), "debug"))
    return make_agent(*tfspecs.to_tensor_spec((spec, env.action_spec())))


def collect(address: str, seed: int, steps: int) -> None:
    env, client = messy_cartpole(seed), reverb.Client(address)
    agent = make_agent_for(env)
    policy = agents.PyTFEagerPolicy(agent.collect_policy, use_tf_function=True)
    # It takes the spec from the table's signature, and checks each step against it by key.
    observer = agents.ReverbAddTrajectoryObserver(
        client, "experience", STEPS_PER_SAMPLE, drop_extra_keys=True
    )
    driver, step = PyDriver(env, policy, [observer], max_steps=STEPS_PER_ROUND), env.reset()
    for _ in range(max(steps // STEPS_PER_ROUND, 1)):
        ((newest,),) = client.sample("weights")
        for variable, value in zip(agent.policy.variables(), newest.data):
            variable.assign(value)
        step, _ = driver.run(step)
    observer.close()


def learn(agent, address: str, collectors: list) -> None:
    client = reverb.Client(address)
    dataset = reverb.TrajectoryDataset.from_table_signature(
        address, "experience", 128, rate_limiter_timeout_ms=120_000
    )
    batches = iter(dataset.map(lambda sample: sample.data).batch(64, drop_remainder=True))
    spec = agent.collect_data_spec
    train = tf.function(lambda data: agent.train(tfspecs.conform(data, spec, 2)).loss)
    updates = 0
    while True:
        client.insert([variable.numpy() for variable in agent.policy.variables()], {"weights": 1})
        for _ in range(50):
            loss = train(next(batches))
        updates += 50
        items = client.server_info()["experience"].current_size
        print(f"{updates} updates, {items} items, loss {float(loss):.3f}", flush=True)
        if not any(process.is_alive() for process in collectors):
            return


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--steps", type=int, default=3000, help="steps for each collector")
    options = parser.parse_args()
    agent = make_agent_for(messy_cartpole(0))
    choose, limit = reverb.selectors, reverb.rate_limiters.MinSize
    signature = agents.reverb_signature(agent.collect_data_spec, STEPS_PER_SAMPLE)
    server = reverb.Server(
        [
            reverb.Table(
                "experience",
                choose.Uniform(),
                choose.Fifo(),
                50_000,
                limit(64),
                signature=signature,
            ),
            reverb.Table("weights", choose.Lifo(), choose.Fifo(), 1, limit(1)),
        ]
    )
    address, context = f"localhost:{server.port}", multiprocessing.get_context("spawn")
    collectors = [
        context.Process(target=collect, args=(address, seed, options.steps), daemon=True)
        for seed in range(COLLECTORS)
    ]
    try:
        for process in collectors:
            process.start()
        learn(agent, address, collectors)
    finally:
        server.stop()
    if any(process.exitcode for process in collectors):
        raise SystemExit("a collector failed")
    print(f"{COLLECTORS} collectors finished")


if __name__ == "__main__":
    main()
