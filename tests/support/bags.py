"""A small ROS bag with poses, odometry, an IMU and transforms."""

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from chasles import SO3

START = 1714741164177519307
VARIANCES = [1.0, 2, 3, 4, 5, 6]


class Maker:
    """Makes messages. Times are in tenths of a second from START."""

    def __init__(self, store, is_ros1):
        self.store, self.is_ros1 = store, is_ros1

    def new(self, name, *fields):
        return self.store.types[name.replace("/", "/msg/")](*fields)

    def geometry(self, name, *fields):
        return self.new(f"geometry_msgs/{name}", *fields)

    def header(self, i, frame):
        stamp = self.new("builtin_interfaces/Time", *divmod(START + i * 10**8, 10**9))
        return self.new("std_msgs/Header", *[0] * self.is_ros1, stamp, frame)

    def tf(self, i, parent, child, xyz, q):
        transform = self.geometry("Transform", self.geometry("Vector3", *xyz), q)
        stamped = self.geometry("TransformStamped", self.header(i, parent), child, transform)
        return self.new("tf2_msgs/TFMessage", [stamped])


def messages(maker, links):
    new, geometry, header, tf = maker.new, maker.geometry, maker.header, maker.tf
    yield "/tf_static", tf(0, "base", "cam.left", (1, 0, 0), geometry("Quaternion", 0, 0, 0, 1))
    for i in range(3):
        q = geometry("Quaternion", *SO3.about_z(0.5 * i).as_xyzw())
        rate, none = geometry("Vector3", 0, 0, 5), np.zeros(9)
        spread = np.diag(VARIANCES[:3]).ravel()
        pose = geometry("Pose", geometry("Point", i, 2, 3), q)
        uncertain = geometry("PoseWithCovariance", pose, np.diag(VARIANCES).ravel())
        twist = geometry("TwistWithCovariance", geometry("Twist", rate, rate), np.zeros(36))
        yield "/odom", new("nav_msgs/Odometry", header(i, "odom"), "base", uncertain, twist)
        yield "/pose", geometry("PoseStamped", header(i, "odom"), pose)
        yield (
            "/imu",
            new(
                "sensor_msgs/Imu",
                header(i, "imu"),
                q,
                spread - 2 * (i == 1),
                rate,
                none,
                rate,
                none,
            ),
        )
        yield "/tf", tf(i, "/odom", "base", (i, 2, 3), q)
    for i, parent, child, x in links:
        yield "/tf", tf(i, parent, child, (x, 0, 0), geometry("Quaternion", 0, 0, 0, 1))


def write_bag(folder, storage, links=()):
    """`links` are further transforms, each as its tenth of a second, two frames and a shift."""
    return write_messages(folder, storage, lambda maker: messages(maker, links))


def write_tf(folder, storage, transforms):
    """Each transform is (time, parent, child, x or xyz, and perhaps xyzw). No time means static."""

    def produce(maker):
        for i, parent, child, xyz, *q in transforms:
            q = maker.geometry("Quaternion", *(q[0] if q else (0, 0, 0, 1)))
            xyz = xyz if np.ndim(xyz) else (xyz, 0, 0)
            yield "/tf_static" if i is None else "/tf", maker.tf(i or 0, parent, child, xyz, q)

    return write_messages(folder, storage, produce)


def write_messages(folder, storage, produce):
    """`produce` takes a `Maker`, and yields topics with their messages."""
    is_ros1 = storage == "ros1"
    path = folder / ("run.bag" if is_ros1 else "run")
    store = get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.LATEST)
    if is_ros1:
        definition = "geometry_msgs/TransformStamped[] transforms"
        store.register(get_types_from_msg(definition, "tf2_msgs/msg/TFMessage"))
        writer, serialize = rosbag1.Writer(path), store.serialize_ros1
    else:
        plugin = rosbag2.StoragePlugin[storage.upper()]
        writer, serialize = (
            rosbag2.Writer(path, version=9, storage_plugin=plugin),
            store.serialize_cdr,
        )
    connections = {}
    with writer:
        for logged, (topic, message) in enumerate(produce(Maker(store, is_ros1)), 1):
            kind = message.__msgtype__
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, kind, typestore=store)
            writer.write(connections[topic], logged, serialize(message, kind))
    return next(path.glob("*.mcap")) if storage == "mcap" else path
