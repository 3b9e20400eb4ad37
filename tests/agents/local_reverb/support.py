import pytest

from tfspecs.agents import local_reverb

local = local_reverb.reverb


def real_reverb():
    try:
        import reverb
    except Exception:  # Beside the wrong TensorFlow, it can raise anything.
        pytest.skip("needs the real Reverb", allow_module_level=True)
    if reverb is local:
        pytest.skip("needs the real Reverb", allow_module_level=True)
    return reverb


def table(reverb=local, sampler="Fifo", remover="Fifo", max_size=100, limiter=None, **options):
    def selector(name):
        return getattr(reverb.selectors, name)(*([0.7] if name == "Prioritized" else []))

    kind, *arguments = limiter or ("MinSize", 1)
    rate_limiter = getattr(reverb.rate_limiters, kind)(*arguments)
    name = options.pop("name", "t")
    return reverb.Table(
        name, selector(sampler), selector(remover), max_size, rate_limiter, **options
    )


def write_windows(client, steps, length=2, name="t", step=lambda number: number):
    with client.trajectory_writer(length) as writer:
        for number in range(steps):
            writer.append(step(number))
            if number >= length - 1:
                writer.create_item(name, 1.0, writer.history[-length:])


def take(client, count=1, name="t"):
    return [s.data[0].tolist() for s in client.sample(name, count, emit_timesteps=False)]
