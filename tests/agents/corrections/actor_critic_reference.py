"""The losses and targets of the actor-critic and policy-gradient agents, from their papers.

Arrays have the shape `[batch, time]`. Step `t` has the reward and the discount that follow it.
"""

import numpy as np

FIRST, MID, LAST = range(3)


def weighted(terms, step_type, weights):
    """Each term times its row's weight. The pair that joins two episodes is no transition."""
    return terms * (step_type != LAST) * np.reshape(1 if weights is None else weights, [-1, 1])


def mean_of_sums(terms, step_type, weights):
    return weighted(terms, step_type, weights).sum(1).mean()


def td_target(reward, discount, gamma, next_value):
    """Lillicrap et al. (2016), equation 5. A time limit keeps its discount."""
    return reward + gamma * discount * next_value


def smoothed_action(action, noise, limit, low, high):
    """Fujimoto et al. (2018), section 5.3."""
    return np.clip(action + np.clip(noise, -limit, limit), low, high)


def soft_value(q1, q2, alpha, log_prob):
    """Haarnoja et al. (2018), equation 3. The actor's loss is its negative."""
    return np.minimum(q1, q2) - alpha * log_prob


def temperature_loss(log_alpha, log_prob, target_entropy):
    """Haarnoja et al. (2018), equation 18. By design it has log alpha, as the authors' code has."""
    return -log_alpha * (log_prob + target_entropy)


def conservative_penalty(drawn, log_prob, uniform, volume, taken, samples):
    """Kumar et al. (2020), appendix F, for samples that are all alike.

    By design the sum is not divided by the number of samples, as in the authors' code.
    """
    return np.log(samples * (np.exp(drawn - log_prob) + np.exp(uniform) * volume)) - taken


def lambda_returns(reward, discount, next_step_type, values, gamma, lambda_):
    """Schulman et al. (2016), equation 16, plus the value. `values` has one more step."""
    returns = np.zeros(reward.shape)
    for row, start in np.ndindex(reward.shape):
        total, scale = values[row, start], 1.0
        for t in range(start, reward.shape[1]):
            target = td_target(reward[row, t], discount[row, t], gamma, values[row, t + 1])
            total += scale * (target - values[row, t])
            scale *= gamma * lambda_ * discount[row, t]
            if next_step_type[row, t] == LAST:
                break
        returns[row, start] = total
    return returns


def clipped_objective(ratio, advantage, epsilon):
    """Schulman et al. (2017), equation 7."""
    return np.minimum(ratio * advantage, np.clip(ratio, 1 - epsilon, 1 + epsilon) * advantage)


def standardized(values):
    """By design the moments are those of all steps, masked ones too: no paper defines them."""
    return (values - values.mean()) / values.std()


def episode_returns(reward, discount, next_step_type, gamma):
    """Williams (1992). By design REINFORCE never bootstraps, not even at a time limit."""
    nothing = np.zeros((len(reward), reward.shape[1] + 1))
    return lambda_returns(reward, discount, next_step_type, nothing, gamma, 1)


def normal_log_prob(value, mean, deviation):
    return -0.5 * ((value - mean) / deviation) ** 2 - np.log(deviation * np.sqrt(2 * np.pi))
