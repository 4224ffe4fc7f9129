"""The same table, however it is saved or held, and in whichever process."""

import csv
import datetime
import gzip
import io
import os
import random
import threading
from decimal import Decimal

import numpy as np
import pytest

import chasles as ch
from chasles import SE3
from chasles.io import source
from chasles.io.writing import as_data_frame
from chasles.trajectories.trajectory import DataWarning
from tests.support.backends import assert_close, run_fresh

pytestmark = pytest.mark.filterwarnings("error")

ZYX = {"rotation": "euler-zyx-intrinsic"}
NAMES = ["time (ms)", "x (mm)", "y (mm)", "z (mm)", "roll (°)", "pitch (°)", "yaw (°)"]
NOTES = [
    "Walk 1",
    "1 2 3",
    "a, b; c",
    '"',
    '5" pipe',
    "",
    "José",
    "#3",
    "=1+1",
    "n/a",
    "two\nlines",
]
TITLES = ["Trial 3", "Subject: 12, 70 kg", "# saved 2024-01-31", "Gait lab; room 4", ""]


def varied(rng, numbers):
    """Save a table in a random way. Ditto marks and inches may go without quotes."""
    separator = rng.choice(",;\t")
    mark = rng.choice(".,") if separator != "," else "."
    columns = [
        [name, *(x.replace(".", mark) for x in own)]
        for name, own in zip(NAMES, numbers, strict=True)
    ]
    for name in ["note", "trial"][: rng.randrange(3)]:
        kinds = rng.sample(NOTES, rng.randint(1, 3))
        kinds = [x for x in kinds if "\n" not in x] if any('"' in x for x in kinds) else kinds
        columns.append([name, *rng.choices(kinds, k=len(numbers[0]))])
    rng.shuffle(columns)
    if set(columns[0][1:]) == {"#3"}:
        columns.sort(key=lambda column: column[0] not in NAMES)  # Or every row would be a comment.
    end, text = rng.choice(["\n", "\r\n", "\r"]), io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator="\n")
    writer.writerows([title] if title else [] for title in rng.sample(TITLES, rng.randrange(3)))
    writer.writerows(zip(*columns, strict=True))
    saved = text.getvalue()
    if rng.random() < 0.5 and "two\n" not in saved:
        saved = saved.replace('"5"" pipe"', '5" pipe').replace('""""', '"')
    data = saved.replace("\n", end).encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    return gzip.compress(data) if rng.random() < 0.2 else data


@pytest.mark.parametrize("block_size", [source.BLOCK_BYTES, 300])
def test_any_way_of_saving_reads_like_the_clean_file(file, monkeypatch, block_size):
    monkeypatch.setattr(source, "BLOCK_BYTES", block_size)
    for seed in range(150):
        rng = random.Random(seed)
        count = rng.choice([1, 3, 90])
        numbers = [[f"{10 * i}.5" for i in range(count)]]
        numbers += [[f"{rng.uniform(-80, 80):.3f}" for _ in range(count)] for _ in range(6)]
        tr, x = ch.read(file(varied(rng, numbers)), **ZYX), np.array(numbers, float).T
        assert tr.times_ns.tolist() == (x[:, 0] * 1e6).tolist(), seed
        assert np.abs(tr.positions * 1000 - x[:, 1:4]).max() < 1e-12, seed
        angles = tr.rotations.as_euler("zyx", axes="intrinsic", degrees=True)
        assert np.abs(angles - x[:, :3:-1]).max() < 1e-11, seed


@pytest.mark.parametrize("unit", ["s", "ms", "ns", "100us", "min", "days"])
def test_times_are_exact_in_any_notation(file, unit):
    size = {
        "s": 10**9,
        "ms": 10**6,
        "ns": 1,
        "100us": 10**5,
        "min": 6 * 10**10,
        "days": 864 * 10**11,
    }[unit]
    rng = random.Random(0)
    for pattern in [
        "{:.3f}",
        "{:.9f}",
        "{:.15f}",
        "{:.60f}",
        "{:.45e}",
        "{:.18e}",
        "{:.5E}",
        "{:+.0f}",
        " {:.12g} ",
    ]:
        for scale in (10**9, 10**14, 9 * 10**18):
            times = sorted(
                {Decimal(rng.randrange(-scale * 997, scale * 997)) / 997 / size for _ in range(20)}
            )
            cells = list(dict.fromkeys(map(pattern.format, times)))
            text = "t,qw,qx,qy,qz\n" + "".join(f"{cell},1,0,0,0\n" for cell in cells)
            found = ch.io.read_recording(file(text), time_unit=unit).times_ns.tolist()
            assert max(abs(Decimal(x) * size - y) for x, y in zip(cells, found, strict=True)) < 0.6


def test_a_degree_sign_far_down_and_mixed_encodings(file, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_BYTES", 100)
    text = "t (s),qw,qx,qy,qz,note\n" + "".join(f"{i},1,0,0,0,\n" for i in range(50))
    assert len(ch.read(file((text + "50,1,0,0,0,20°\n").encode("cp1252")))) == 51
    with pytest.raises(ValueError, match="not all utf-8"):
        ch.read(file(("# é\n" + text).encode() + b"50,1,0,0,0,20\xb0\n"))
    with pytest.raises(ValueError, match="gzip data is damaged"):
        ch.read(file(gzip.compress(text.encode())[:-20]))


@pytest.mark.parametrize("rows_before", [1, 200_000])
@pytest.mark.parametrize("length", [2**20 + 1, 2**22])
def test_a_long_line_is_refused_anywhere(file, rows_before, length):
    text = "qw,qx,qy,qz,note\n" + "1,0,0,0,a\n" * rows_before + "1,0,0,0," + "a" * length + "\n"
    with pytest.raises(ValueError, match="limit for a line"):
        ch.read(file(text))


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="there are no named pipes")
def test_a_file_is_read_once_so_a_pipe_will_do(tmp_path):
    from chasles.io.converting import convert_file
    from chasles.io.summary import summarize

    os.mkfifo(pipe := tmp_path / "pipe")

    def fed(text):
        threading.Thread(target=pipe.write_text, args=[text], daemon=True).start()
        return pipe

    assert summarize(fed("t (s),wx (rad/s),wy,wz\n0,1,2,3\n"))["kind"] == "angular rates"
    convert_file(fed("t (s),qw,qx,qy,qz,note\n0,1,0,0,0,hi\n"), tmp_path / "a.csv", reading={})
    assert (tmp_path / "a.csv").read_text().endswith("0,0.0,0.0,0.0,1.0,hi\n")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
def test_a_forked_worker_reads_and_writes_after_its_parent(tmp_path):
    printed = run_fresh(f"""
        import multiprocessing, sys
        import chasles as ch
        from chasles.io import source

        def copy(name):
            ch.read(first).write(first + name + ".tum")
            return len(ch.read(first + name + ".tum"))

        source.BLOCK_BYTES, first = 200_000, {str(tmp_path / "a.tum")!r}
        ch.Trajectory(ch.SE3.random(25_000, 0), times_ns=range(25_000)).write(first)
        copy("parent")
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(pool.map_async(copy, "ab").get(60), {{"pandas", "polars"}} & set(sys.modules))
    """)
    assert printed == "[25000, 25000] set()"


def test_a_workbook(tmp_path):
    openpyxl = pytest.importorskip("openpyxl")
    pytest.importorskip("python_calamine")
    book, path = openpyxl.Workbook(), tmp_path / "run.xlsx"
    start = datetime.datetime(2024, 1, 31, 12, tzinfo=datetime.UTC)
    for row in [["Trial 3"], [], ["Time", "note", *NAMES[4:]]]:
        book.active.append(row)
    for i, yaw in enumerate([30, None, 30.5]):
        time = start.replace(tzinfo=None) + datetime.timedelta(seconds=i / 4)
        book.active.append([time, 'a, "b"\nc', 0, 0, yaw])
    book.create_sheet("empty")
    book.save(path)
    with pytest.warns(DataWarning, match=r"without a pose \(line 5\)"):
        tr = ch.read(path, **ZYX)
    assert (tr.seconds - start.timestamp()).tolist() == [0, 0.5]
    assert_close(tr.rotations.angle(degrees=True), [30, 30.5], 1e-13)
    book.create_sheet("other").append([0, 1, 2, 3, 0, 0, 0, 1])
    book.save(path)
    with pytest.raises(ValueError, match=r"several sheets.*'Sheet', 'other'"):
        ch.read(path)
    assert ch.read(path, sheet="other").positions.tolist() == [[1, 2, 3]]
    book["other"].delete_rows(1)
    book["other"].append(["Date", "Time", "qx", "qy", "qz", "qw"])
    book["other"].append([start.date(), datetime.time(12), 0, 0, 0, 1])
    book.save(path)
    assert ch.read(path, sheet="other").seconds.tolist() == [start.timestamp()]
    path.write_text("no workbook")
    with pytest.raises(ValueError, match="cannot be read"):
        ch.read(path)


@pytest.mark.parametrize("library", ["pandas", "polars"])
@pytest.mark.parametrize("rotation", ["xyzw", "matrix", "euler-zxz-extrinsic"])
def test_a_data_frame_comes_back(library, rotation, tmp_path):
    pytest.importorskip(library)
    times = 1403636579758555393 + np.arange(5)
    tr = ch.Trajectory(SE3.random(5, 0), times_ns=times, length_unit="m")
    frame = as_data_frame(tr, library, rotation, True)
    (frame.to_parquet if library == "pandas" else frame.write_parquet)(tmp_path / "a.parquet")
    for back in (ch.read(frame), ch.read(tmp_path / "a.parquet")):
        assert (back.times_ns.tolist(), back.length_unit) == (times.tolist(), "m")
        assert_close(back.poses.as_matrix(), tr.poses.as_matrix(), 1e-14)


def test_frames_as_people_hold_them():
    pd = pytest.importorskip("pandas")
    cells = {"qw": [1, None, 0], "qx": [0, 0, 1], "qy": 0.0, "qz": ["0", "0", "0"]}
    dates = pd.date_range("2024-01-31 13:00", periods=3, freq="500ms", tz="Europe/Zurich")
    for index, start in [
        (dates, 1706702400),
        (dates - dates[0], 0),
        (pd.Index([0, 0.5, 1], name="time"), 0),
    ]:
        with pytest.warns(DataWarning, match=r"without a pose \(row 2\)"):
            tr = ch.read(pd.DataFrame(cells, index))
        assert (tr.seconds - start).tolist() == [0, 1]
        assert_close(tr.rotations.angle(), [0, np.pi])
    mixed = pd.DataFrame(
        cells | {"qw": [1, 1, 0], "note": [1, "a", None], "sensor": ["a", "b", "a"]}
    )
    assert len(ch.read(mixed.astype({"sensor": "category"}), sensor="a")) == 2
    assert ch.read(pd.DataFrame([[0.5, 1, 2, 3, 0, 0, 0, 1]])).positions.tolist() == [[1, 2, 3]]
    levels = pd.MultiIndex.from_product([["head", "hand"], list(cells)])
    assert (
        ch.read(
            pd.DataFrame([[1, 0, 0, 0, 0, 1, 0, 0]], columns=levels), sensor="hand"
        ).rotations.angle()
        == np.pi
    )
    with pytest.raises(ValueError, match="row 2: 'x' in column 1"):
        ch.read(pd.DataFrame(cells | {"qw": ["1", "x", "0"]}))
    with pytest.raises(TypeError, match="a path or a data frame"):
        ch.read(np.zeros((3, 8)))


def test_an_infinite_first_time_is_refused_without_a_warning_from_numpy(tmp_path):
    (tmp_path / "a.tum").write_text("0.5 0 0 0 0 0 0 1\n1e400 0 0 0 0 0 0 1\n")
    with pytest.raises(ValueError, match=r"line 2: .* too large"):
        ch.read(tmp_path / "a.tum", "tum")
