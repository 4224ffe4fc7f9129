"""Which output should a network use for a rotation, and which loss?

A small PointNet sees one object's points, noisy, unordered and turned uniformly over all
rotations, and predicts the turn. Each head is trained with each loss on several seeds.

    python examples/learn_rotation.py
    python examples/learn_rotation.py --device cuda --compile --head 9d --loss geodesic
"""

import argparse
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import torch
from torch import nn

import chasles as ch
from chasles import SO3

HEADS = ["9d", "6d-columns", "wxyz", "rotvec", "Euler angles", "nine raw numbers"]
LOSSES = ["geodesic", "geodesic_squared", "chordal", "quaternion"]
OBJECT = torch.randn(8, 3, generator=torch.manual_seed(7)) * torch.tensor([1.5, 1.0, 0.5])
WIDTH, BATCH, NOISE, TEST_SIZE = 64, 64, 0.01, 20_000


class PointNet(nn.Module):
    def __init__(self, head):
        super().__init__()
        self.per_point = nn.Sequential(nn.Linear(3, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH))
        self.pooled = nn.Sequential(
            nn.Linear(WIDTH, 2 * WIDTH), nn.ReLU(), nn.Linear(2 * WIDTH, WIDTH), nn.ReLU()
        )
        if head in ("Euler angles", "nine raw numbers"):
            self.head = nn.Linear(WIDTH, 3 if head == "Euler angles" else 9)
        else:
            self.head = ch.nn.RotationHead(WIDTH, head)
        self.is_euler = head == "Euler angles"

    def forward(self, points):
        output = self.head(self.pooled(self.per_point(points).max(-2).values))
        return SO3.from_euler(output, "zyx", axes="intrinsic") if self.is_euler else output


def sample(shape, count):
    truth = SO3.random(count, like=shape)
    points = truth[:, None].apply(shape)
    return points + NOISE * torch.randn_like(points), truth


def train(head, loss, seed, options):
    """Return the errors in degrees on new rotations, and how far each output is from a rotation."""
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    network, shape = PointNet(head).to(options.device), OBJECT.to(options.device)
    optimiser = torch.optim.Adam(network.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-3, total_steps=options.steps)

    def cost(points, truth):
        guess = network(points)
        if isinstance(guess, SO3):
            return getattr(ch.losses, loss)(guess, truth).mean()
        return (guess - truth.as_matrix().flatten(1)).square().sum(1).mean()

    if options.compile:
        torch.compiler.reset()
        cost = torch.compile(cost, fullgraph=True)
    for _ in range(options.steps):
        optimiser.zero_grad()
        cost(*sample(shape, BATCH)).backward()
        optimiser.step()
        schedule.step()

    points, truth = sample(shape, TEST_SIZE)
    with torch.no_grad():
        guess = network(points)
    matrix = guess.as_matrix() if isinstance(guess, SO3) else guess.reshape(-1, 3, 3)
    rotation = SO3.nearest(matrix)
    off_group = (matrix - rotation.as_matrix()).abs().max().item()
    return rotation.angle_to(truth, degrees=True).cpu().numpy(), off_group


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--steps", type=int, default=4000)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--device", default="cpu", help="such as cuda")
    parser.add_argument("--compile", action="store_true", help="use torch.compile")
    parser.add_argument("--head", choices=HEADS, nargs="+", default=HEADS)
    parser.add_argument("--loss", choices=LOSSES, nargs="+", default=LOSSES)
    options = parser.parse_args()
    heads, losses = options.head, options.loss

    # Nine raw numbers are no rotation, so of the four losses only the chordal one is defined.
    pairs = [(h, s) for h in heads for s in losses if h != "nine raw numbers" or s == "chordal"]
    runs = [(*pair, seed) for pair in pairs for seed in range(options.seeds)]
    workers = min(len(runs), ch.get_num_threads()) if options.device == "cpu" else 1
    with ProcessPoolExecutor(workers or 1, multiprocessing.get_context("spawn")) as pool:
        jobs = {run: pool.submit(train, *run, options) for run in runs}
    results = {run: job.result() for run, job in jobs.items()}

    def summary(head, loss):
        errors = [errors for run, (errors, _) in results.items() if run[:2] == (head, loss)]
        return f"{np.median(errors):.2f} / {np.max(errors):.0f}" if errors else "–"

    print("Median / worst error in degrees\n")
    rows = [[head, *(summary(head, loss) for loss in losses)] for head in heads]
    for row in [["Head", *losses], ["---"] * (1 + len(losses)), *rows]:
        print("| " + " | ".join(row) + " |")
    if raw := [off for run, (_, off) in results.items() if run[0] == "nine raw numbers"]:
        print(
            f"\nBefore projection, the nine raw numbers are up to {max(raw):.2f} from a rotation."
        )


if __name__ == "__main__":
    main()
