"""Writes ULog files from the format's specification, with no help from the library that reads."""

import struct

import numpy as np

from chasles import SO3

MICROSECONDS = 5_000_000 + 10_000 * np.arange(21)


def write_ulog(path, topics):
    """`topics` maps "name" or "name:instance" to its fields, each an array with a row a message."""

    def message(kind, body):
        return struct.pack("<Hc", len(body), kind) + body

    formats, data = {}, b""
    for number, (label, fields) in enumerate(topics.items()):
        name, _, instance = label.partition(":")
        columns, declared = [], ""
        for field, values in fields.items():
            values = np.asarray(values)
            kind, code = ("float", "<f4") if values.dtype.kind == "f" else ("uint8_t", "u1")
            if field.startswith("timestamp"):
                kind, code = "uint64_t", "<u8"
            declared += f"{kind}{list(values.shape[1:]) or ''} {field};"
            columns.append(values.astype(code).reshape(len(values), -1))
        formats[name] = message(b"F", f"{name}:{declared}".encode())
        data += message(b"A", struct.pack("<BH", int(instance or 0), number) + name.encode())
        for row in zip(*columns, strict=True):
            data += message(b"D", struct.pack("<H", number) + b"".join(x.tobytes() for x in row))
    path.write_bytes(b"ULog\x01\x12\x35\x01" + bytes(8) + b"".join(formats.values()) + data)
    return path


def flight():
    """Yaw at 1 rad/s, and fly north at 2 m/s, 3 m up. Positions come between the attitudes."""
    t, between = (MICROSECONDS - MICROSECONDS[0]) / 1e6, MICROSECONDS[:-1:2] + 5000
    ones = np.ones(len(between))
    return {
        "vehicle_attitude": {
            "timestamp": MICROSECONDS + 700,
            "timestamp_sample": MICROSECONDS,
            "q": SO3.about_z(t).as_wxyz(),
        },
        "vehicle_local_position": {
            "timestamp": between,
            "x": 2 * (between - MICROSECONDS[0]) / 1e6,
            "y": 0 * ones,
            "z": -3 * ones,
            "xy_valid": ones > 0,
            "z_valid": ones > 0,
        },
        "sensor_combined": {"timestamp": MICROSECONDS, "gyro_rad": np.outer(t * 0 + 1, [0, 0, 1])},
    }
