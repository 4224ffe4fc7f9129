"""The six-joint arm turns a valve: its tip follows a screw path."""

import numpy as np

import chasles as ch
from chasles import SE3

np.set_printoptions(precision=3, suppress=True)

arm = ch.Chain.example_arm()
q = np.array([0.0, 0.3, 0.5, 1.2, 0.4, 0.8])
grip = arm.forward(q)

# A quarter turn about a vertical line beside the grip, sinking by 5 cm.
progress = np.linspace(0, 1, 60)
stem = grip.translation - [0.1, 0, 0]
path = SE3.from_screw([0, 0, 1], stem, progress * np.pi / 2, progress * -0.05) @ grip

result = arm.follow(path, start=q)
motion = result.q

for i in (0, 20, 40, 59):
    print(f"{progress[i]:4.0%}  tip at {path[i].translation}  joints {motion[i]}")
print(f"{result.converged.sum()} of {len(path)} poses reached")
print(f"Largest miss: {result.position_error.max():.1e} m")
print(f"Largest step of a joint: {np.degrees(abs(np.diff(motion, axis=0)).max()):.1f}°")
print(f"Least manipulability on the way: {arm.manipulability(motion).min():.4f}")
