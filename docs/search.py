"""A MkDocs hook that tunes the search index, which by itself ranks by the words in headings."""

import json
import logging
from pathlib import Path

from mkdocs.plugins import event_priority

# The places that people look for most, with the words that they type. These rank higher.
KEYWORDS = {
    "index.html": "install",
    "howto/slam.html": "ATE APE RPE evo odometry",
    "howto/camera.html": "hand eye extrinsics",
    "howto/mistake.html": "wrong debug",
    "howto/joints.html": "knee gait",
    "howto/network.html": "neural regression",
    "howto/ik.html": "IK",
    "conventions.html": "Hamilton JPL",
    "groups.html#representations": "quaternion matrix convert",
    "groups.html#alignment": "Kabsch Umeyama Procrustes",
    "backends.html": "torch",
    "uncertainty.html": "average covariance",
    "calibration.html": "offset synchronize",
    "files.html": "read write CSV load TUM KITTI EuRoC Excel",
    "bags.html": "rosbag MCAP",
    "graphs.html": "loop closure",
    "api/rotations.html#chasles.groups.so3.SO3.exp": "exponential",
    "api/rotations.html#chasles.groups.so3.SO3.log": "logarithm",
    "api/rotations.html#chasles.groups.so3.SO3.from_euler": "yaw pitch roll RPY",
    "api/motion.html#chasles.motion.interpolation.interpolate": "slerp",
    "api/rotations.html#chasles.groups.so3.SO3.random": "uniform",
    "api/rotations.html#chasles.groups.so3.SO3.from_axis_angle": "Rodrigues",
}
GROUPS = {"SO2", "SO3", "SE2", "SE3", "Sim3"}
MAIN_CLASSES = {"Trajectory", "Chain", "Spline", "Gaussian"}
LINKING_WORDS = {"from", "as", "to", "and", "of", "with"}
log = logging.getLogger("mkdocs.hooks.search")


# After the search plugin has written its index.
@event_priority(-100)
def on_post_build(config):
    path = Path(config.site_dir, "search", "search_index.json")
    index = json.loads(path.read_text())
    entries = {entry["location"]: entry for entry in index["docs"]}
    for location, entry in entries.items():
        page, _, anchor = location.partition("#")
        if page.startswith("api/") and anchor.startswith("chasles."):
            # Show a method with its class, and without labels such as "classmethod".
            owner, name = anchor.split(".")[-2:]
            entry["title"] = f"{owner}.{name}" if owner[0].isupper() else name
            # A query matches the starts of words, so "euler" finds SO3.from_euler only by a tag.
            tags = [name] if owner in GROUPS else []
            if tags := tags + [word for word in name.split("_")[1:] if word not in LINKING_WORDS]:
                entry["tags"] = tags
            # A class's name is a common word, which would rank below each of its methods' names.
            if name in GROUPS or name in MAIN_CLASSES:
                entry["boost"] = 20
        elif page == "changelog.html":
            entry["boost"] = 0.1
    for location, words in KEYWORDS.items():
        if location in entries:
            entry = entries[location]
            entry.update(tags=entry.get("tags", []) + words.split(), boost=4)
        else:
            log.warning("There are search keywords for %s, which does not exist.", location)
    path.write_text(json.dumps(index, separators=(",", ":")))
