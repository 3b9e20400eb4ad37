"""The losses of DQN, C51 and cloning, and the distributions of exploration, from the papers."""

import numpy as np

LAST = 2


def log_softmax(logits):
    logits = logits - logits.max(-1, keepdims=True)
    return logits - np.log(np.exp(logits).sum(-1, keepdims=True))


def n_step(step_types, rewards, discounts, gamma):
    """For one window: its return, the factor of the value that follows, and that value's step."""
    total, factor, step = 0.0, 1.0, 0
    while step < len(step_types) - 1 and step_types[step] != LAST:
        total += factor * rewards[step]
        factor *= gamma * discounts[step]
        step += 1
    return total, factor, step


def windows(batch, gamma, scale):
    """Each row but those that start where an episode has ended, which are no transition."""
    for row, kinds in enumerate(batch.step_type):
        if kinds[0] != LAST:
            yield row, *n_step(kinds, scale * batch.reward[row], batch.discount[row], gamma)


def dqn_losses(batch, online, target, gamma, scale, is_double):
    """Mnih et al. 2015, and van Hasselt et al. 2016. The values are `[B, T, actions]`."""
    losses = np.zeros(len(online))
    for row, total, factor, end in windows(batch, gamma, scale):
        best = (online if is_double else target)[row, end].argmax()
        error = abs(total + factor * target[row, end, best] - online[row, 0, batch.action[row, 0]])
        losses[row] = error**2 / 2 if error < 1 else error - 0.5
    return losses


def c51_losses(batch, online, target, gamma, scale, support):
    """Algorithm 1 of Bellemare et al. 2017. The logits are `[B, T, actions, atoms]`."""
    losses = np.zeros(len(online))
    for row, total, factor, end in windows(batch, gamma, scale):
        masses = np.exp(log_softmax(target[row, end]))
        projected = np.zeros(len(support) + 1)
        for atom, mass in zip(support, masses[(masses @ support).argmax()]):
            place = np.interp(total + factor * atom, support, np.arange(len(support)))
            below = int(place)
            projected[below : below + 2] += mass * np.array([below + 1 - place, place - below])
        losses[row] = -projected[:-1] @ log_softmax(online[row, 0, batch.action[row, 0]])
    return losses


def cloning_losses(actions, outputs, spec):
    """The cross entropy of a discrete action, and the mean squared error of a continuous one."""
    if spec.dtype.is_integer:
        chosen = (actions - spec.minimum)[..., None]
        return -np.take_along_axis(log_softmax(outputs), chosen, -1)[..., 0]
    return ((actions - outputs) ** 2).mean(tuple(range(-len(spec.shape), 0)))


def weighted_mean(losses, weights):
    weights = np.asarray(1.0 if weights is None else weights)
    return np.mean(losses.T * (weights.reshape(losses.shape) if weights.ndim > 1 else weights).T)


def epsilon_greedy(values, epsilon, allowed, explored):
    """Sutton and Barto, section 5.4. Exploration is uniform over the actions in both masks."""
    is_best = np.arange(values.shape[-1]) == np.where(allowed, values, -np.inf).argmax(-1)[:, None]
    uniform = allowed * explored / np.sum(allowed * explored, -1, keepdims=True)
    return (1 - epsilon) * is_best + epsilon * uniform


def boltzmann(values, temperature, allowed):
    return np.exp(log_softmax(np.where(allowed, values / temperature, -np.inf)))


def ornstein_uhlenbeck_variance(damping, stddev, steps):
    """Of `x = (1 - damping) * x + N(0, stddev)`, from 0."""
    return stddev**2 * sum((1 - damping) ** (2 * step) for step in range(steps))
