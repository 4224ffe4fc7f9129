"""A small diffusion model learns the twelve ways in which a tetrahedral die fits its mould.

It is trained by denoising score matching, and sampled by a random walk on SO3 backwards in time
(De Bortoli and others, "Riemannian score-based generative modelling", 2022).
"""

import argparse
from itertools import pairwise

import torch

import chasles as ch
from chasles import SO3

MODES = ch.symmetry.tetrahedral().to(torch.float32)
PLAY, LEAST_SIGMA, MOST_SIGMA = 0.08, 0.02, 2.5


def data(count):
    modes = MODES[torch.randint(len(MODES), (count,))]
    return ch.IsotropicGaussian(modes, PLAY).sample(())


def noise_level(share):
    return LEAST_SIGMA * (MOST_SIGMA / LEAST_SIGMA) ** share


def scaled_score(network, r, sigma):
    """Estimate σ times the score, in the body's frame, which is of order one at any σ."""
    level = sigma.log().expand(len(r))[:, None]
    return network(torch.cat([2 * r.as_matrix().flatten(1), level], 1))


def train(steps):
    sizes = pairwise([10, 128, 128, 128])
    layers = [layer for size in sizes for layer in (torch.nn.Linear(*size), torch.nn.SiLU())]
    network = torch.nn.Sequential(*layers, torch.nn.Linear(128, 3))
    optimizer = torch.optim.Adam(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-2, total_steps=steps)
    for _ in range(steps):
        sigma = noise_level(torch.rand(512))
        noise = ch.IsotropicGaussian(data(512), sigma)
        noisy = noise.sample(())
        wanted = sigma[:, None] * noise.score(noisy, frame="body")
        optimizer.zero_grad()
        (scaled_score(network, noisy, sigma) - wanted).square().mean().backward()
        optimizer.step()
        schedule.step()
    return network


@torch.no_grad()
def generate(network, count):
    sigmas = noise_level(torch.linspace(1, 0, 200))
    r = SO3.random(count, like=sigmas)
    for sigma, lower in pairwise(sigmas):
        variance = sigma**2 - lower**2
        drift = variance / sigma * scaled_score(network, r, sigma)
        r = r.plus(drift + variance.sqrt() * torch.randn(count, 3), frame="body")
    return r


def report(name, r):
    angles, nearest = r[:, None].angle_to(MODES).rad2deg().min(1)
    shares = nearest.bincount(minlength=len(MODES)) / len(r)
    spread = f"{angles.median():.1f}° | {angles.quantile(0.99):.1f}°"
    print(f"| {name} | {spread} | {shares.min():.1%} to {shares.max():.1%} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=6000)
    parser.add_argument("--samples", type=int, default=6000)
    parser.add_argument("--figure", help="an HTML file for a map of the model's samples")
    arguments = parser.parse_args()
    torch.manual_seed(0)
    generated = generate(train(arguments.steps), arguments.samples)
    print("| Samples | Angle to the nearest mode, median | 99th percentile | Share of each mode |")
    print("|---|---|---|---|")
    report("Data", data(arguments.samples))
    report("Model", generated)
    report("Uniform", SO3.random(arguments.samples, like=MODES))
    if arguments.figure:
        ch.plot.save(ch.plot.density(generated), arguments.figure)
