"""How well the default rule for gaps tells a safe bridge from a wrong one, on real recordings.

Short stretches are cut from each recording, and the bridged rotations are compared with the ones
that were cut. The argument is a folder with the recordings that `recordings` names.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np

import chasles as ch
from chasles.trajectories import clock

from .timing import print_table

FILES = {
    "TUM RGB-D truth": "trajectories/tum_fr1_xyz_groundtruth.txt",
    "TUM RGB-D estimate": "trajectories/tum_fr1_xyz_rgbdslam.txt",
    "EuRoC truth": "trajectories/euroc_v1_02_groundtruth.csv",
    "EuRoC estimate": "trajectories/euroc_v1_02_estimate.txt",
    "OpenVINS": "trajectories/udel_gore.txt",
    "Georeferenced": "trajectories/georeferenced.tum",
    "Xsens, 50 Hz": "imu/xsens_50hz_quaternion.txt",
    "Xsens, 100 Hz": "imu/xsens_mtw_100hz_matrix.txt",
    "x-IMU3": "imu/ximu3_quaternion.csv",
    "OptiTrack": "imu/optitrack_motive_rigid_body.csv",
}


def recordings(folder):
    """Yield (name, trajectory). The joints of one clip share a name."""
    files = FILES | {f"ETH {x.stem}": x for x in sorted(folder.glob("calibration/*.csv"))}
    for name, file in files.items():
        yield name, ch.read(folder / file, repeated="first")
    kitti = folder / "trajectories"
    yield "KITTI", ch.read(kitti / "kitti_00_groundtruth.txt", times=kitti / "kitti_00_times.txt")
    for file in sorted(folder.glob("broad/*.npz")):
        trial = np.load(file)
        truth = ch.SO3.from_wxyz(trial["truth_wxyz"].astype(float), invalid="nan")
        yield "BROAD", ch.Trajectory(truth, seconds=np.arange(len(truth)) / float(trial["rate"]))
    for file in sorted(folder.glob("bvh/*.bvh")):
        clip = ch.read_bvh(file)
        for joint in clip.joint_names:
            # The first frame is a rest pose, and no part of the motion.
            yield file.stem, clip.trajectory(joint)[1:]


def cuts(tr, rng, rounds):
    """Yield, for cuts too short to be gaps by time alone: is it a gap, and the bridge's error."""
    usual = clock.usual_step(tr.times_ns)
    most = clock.longest_step(usual) // usual - 1
    for _ in range(rounds):
        starts = np.arange(rng.integers(4, 6 * most), len(tr) - 2 * most, 6 * most + 8)
        stops = starts + np.exp(rng.uniform(0, np.log(most + 1), len(starts))).astype(int)
        kept = np.ones(len(tr), bool)
        for start, stop in zip(starts, stops, strict=True):
            kept[start:stop] = False
        rest = tr[kept]
        gaps = set(rest.gaps()[:, 0].tolist())
        for start, stop in zip(starts, stops, strict=True):
            part = tr[start - 1 : stop + 1]
            if part.duration * 1e9 > clock.longest_step(usual) or len(part.gaps(np.inf)):
                continue
            t = (part.times_ns - part.times_ns[0]) / (part.duration * 1e9)
            bridge = ch.interpolate(part.rotations[0], part.rotations[-1], t)
            error = bridge.angle_to(part.rotations, degrees=True).max()
            if np.isfinite(error):
                yield int(part.times_ns[0]) in gaps, error


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder, rng = parser.parse_args().folder, np.random.default_rng(0)
    warnings.simplefilter("ignore", UserWarning)
    trials, added = {}, {}
    for name, tr in recordings(folder):
        rotations = ch.Trajectory(tr.rotations, times_ns=tr.times_ns)
        trials.setdefault(name, []).extend(cuts(rotations, rng, 1 + 20_000 // len(tr) // 2))
        visible = tr[np.isfinite(tr.rotations.angle())]
        by_time = np.isin(tr.gaps()[:, 0], visible.times_ns[clock.find_gaps(visible.times_ns)])
        added[name] = added.get(name, 0) + (len(visible) == len(tr)) * int((~by_time).sum())
    trials["All"], added["All"] = [x for each in trials.values() for x in each], sum(added.values())
    rows = []
    for name, found in trials.items():
        is_gap, error = np.array(found).T
        is_gap = is_gap.astype(bool)
        missed = f"{(~is_gap & (error > 2)).sum()} of {(error > 2).sum()}"
        false = f"{(is_gap & (error < 0.5)).sum()} of {(error < 0.5).sum()}"
        worst = f"{error.max():.1f}°", f"{error[~is_gap].max(initial=0):.1f}°"
        rows.append([name, str(len(error)), missed, false, *worst, str(added[name])])
    header = ["Recording", "Cuts", "Over 2°, yet bridged", "Under 0.5°, yet a gap"]
    print_table([*header, "Worst cut", "Worst bridged", "Short gaps, uncut"], rows)


if __name__ == "__main__":
    main()
