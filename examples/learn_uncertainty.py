"""A network says how a bottle stands, and how sure it is, from noisy points on its surface.

No view can tell the turn about the bottle's own axis. A matrix Fisher head learns to say so.
"""

import argparse

import torch

import chasles as ch
from chasles import SO3

# One point at each of these radii and heights, anywhere around the axis.
PROFILE = torch.tensor(
    [[0.3, 0, -1.0], [0.3, 0, -0.4], [0.3, 0, 0.2], [0.1, 0, 0.7], [0.1, 0, 1.0]]
)


def views(noise):
    """Return random rotations, and what a sensor with this noise (n,) reports of them."""
    truth = SO3.random(len(noise), like=noise)
    surface = SO3.about_z(2 * torch.pi * torch.rand(len(noise), len(PROFILE))).apply(PROFILE)
    points = truth[:, None].apply(surface) + noise[:, None, None] * torch.randn_like(surface)
    return truth, torch.cat([points.flatten(1), noise[:, None].log()], 1)


def train(steps):
    layers = [torch.nn.Linear(16, 128), torch.nn.SiLU(), torch.nn.Linear(128, 128), torch.nn.SiLU()]
    network = torch.nn.Sequential(*layers, ch.nn.FisherHead(128))
    optimizer = torch.optim.Adam(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-2, total_steps=steps)
    for _ in range(steps):
        truth, seen = views(0.05 * 20 ** torch.rand(256))
        optimizer.zero_grad()
        (-network(seen).log_prob(truth).mean()).backward()
        optimizer.step()
        schedule.step()
    return network


def rms_tilt(a, b):
    return ch.losses.geodesic_squared(a, b, symmetry=[0, 0, 1]).mean().sqrt().rad2deg()


@torch.no_grad()
def report(network, count):
    print(
        "| Noise | Tilt, predicted | Tilt, actual | Twist, predicted | In 50% | In 90% | In 99% |"
    )
    print("|---|---|---|---|---|---|---|")
    for noise in (0.1, 0.3, 0.8):
        truth, seen = views(torch.full((count,), noise))
        belief = network(seen)
        mode, draws = belief.mode, belief.sample(200)
        twist = (mode.inv() @ draws).swing_twist([0, 0, 1])[1].angle().square().mean().sqrt()
        # The probability of the smallest region that holds the truth.
        level = (belief.log_prob(draws) > belief.log_prob(truth)).float().mean(0)
        angles = [rms_tilt(mode, draws), rms_tilt(mode, truth), twist.rad2deg()]
        shares = [(level < p).float().mean() for p in (0.5, 0.9, 0.99)]
        cells = [str(noise), *(f"{x:.1f}°" for x in angles), *(f"{x:.0%}" for x in shares)]
        print("| " + " | ".join(cells) + " |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=6000)
    parser.add_argument("--views", type=int, default=4000, help="to test on, at each noise")
    parser.add_argument("--figure", help="an HTML file for a map of the belief about one view")
    arguments = parser.parse_args()
    torch.manual_seed(0)
    network = train(arguments.steps)
    report(network, arguments.views)
    if arguments.figure:
        belief = network(views(torch.tensor([0.3]))[1])[0]
        ch.plot.save(ch.plot.density(belief), arguments.figure)
