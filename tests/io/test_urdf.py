import gzip
import re

import numpy as np
import pinocchio
import pytest

import chasles as ch
from chasles import SE3, SO3
from chasles.trajectories.trajectory import DataWarning
from tests.kinematics.robots import joint, saved, urdf
from tests.support.backends import assert_close

Z = '<axis xyz="0 0 1"/>'


@pytest.fixture
def read(tmp_path):
    return lambda text: ch.Chain.from_urdf(saved(tmp_path, text))


def one(kind, inside=""):
    return urdf(joint("j", kind, "a", "b", inside))


def versioned(version, kind, inside=""):
    return one(kind, inside).replace("<robot ", f'<robot version="{version}" ')


@pytest.mark.parametrize(
    ("text", "q", "twist"),
    [
        (one("revolute"), [0.5], [0.5, 0, 0, 0, 0, 0]),
        (one("prismatic", '<axis xyz="0 3 4"/>'), [0.5], [0, 0, 0, 0, 0.3, 0.4]),
        (one("revolute", '<axis xyz="0 0 2"/>'), [0.5], [0, 0, 0.5, 0, 0, 0]),
        (one("fixed", '<axis xyz="0 0 0"/>'), [], [0, 0, 0, 0, 0, 0]),
        (one("planar"), [0, 2, 3], [0, 0, 0, 0, 2, 3]),
        (one("planar", '<axis xyz="0 1 0"/>'), [0, 2, 3], [0, 0, 0, 3, 0, 2]),
        (one("planar", '<axis xyz="0 3 4"/>'), [0.5, 0, 0], [0, 0.3, 0.4, 0, 0, 0]),
        (one("planar", '<axis xyz="0 3 4"/>'), [0, 2, 5], [0, 0, 0, 2, 4, -3]),
        (one("spherical"), [0.1, 0.2, 0.3], [0.1, 0.2, 0.3, 0, 0, 0]),
    ],
)
def test_axes(read, text, q, twist):
    assert_close(read(text).forward(q), SE3.exp(twist))


@pytest.mark.parametrize(
    ("kind", "limit", "expected"),
    [
        ("continuous", '<limit lower="0" upper="0"/>', [-np.inf, np.inf]),
        ("revolute", '<limit lower="-1" upper="2e0"/>', [-1, 2]),
        ("prismatic", '<limit upper="2"/>', [0, 2]),
        ("revolute", "", [-np.inf, np.inf]),
    ],
)
def test_limits(read, kind, limit, expected):
    assert read(one(kind, limit)).limits.tolist() == [expected]


def test_chain_of_mimics_in_any_order(read):
    chain = read(
        urdf(
            joint("j3", "revolute", "c", "d", Z + '<mimic joint="j2" multiplier="3" offset=".2"/>'),
            joint("j2", "revolute", "b", "c", Z + '<mimic joint="j1" multiplier="2" offset=".1"/>'),
            joint("j1", "revolute", "a", "b", Z),
        )
    )
    assert (chain.joint_names, chain.link_names) == (["j1"], ["a", "b", "c", "d"])
    assert_close(chain.forward([0.1]).rotation, SO3.about_z(1.5))
    assert_close(chain.jacobian([0.1], frame="body")[:, 0], [0, 0, 9, 0, 0, 0])
    assert_close(chain.inverse(SO3.about_z(1.5), start=[0]).q, [0.1], 1e-6)


def test_slide_in_a_turned_frame(read):
    chain = read(one("prismatic", f'<origin xyz="1 2 3" rpy="{np.pi / 2} 0 0"/>{Z}'))
    assert_close(chain.jacobian([0.5], frame="aligned")[:, 0], [0, 0, 0, 0, -1, 0])


def test_only_top_level_joints_count(read):
    extras = '<transmission><joint name="t"/></transmission><gazebo><joint name="${g}"/></gazebo>'
    assert read(urdf(joint("j", "revolute", "a", "b"), extras)).joint_names == ["j"]


@pytest.mark.parametrize(
    "spoil",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: ('<?xml version="1.0" encoding="ISO-8859-1"?>' + text).encode("latin-1"),
        lambda text: text.replace("<robot ", '<robot xmlns="http://www.ros.org" '),
        lambda text: text.replace("1 2 3", " 1\r\n\t2  +3. "),
        lambda text: gzip.compress(text.encode()),
        lambda text: text.encode("cp1252"),
        lambda text: ('<?xml version="1.0" encoding="utf-8"?>' + text).encode("cp1252"),
        lambda text: ('<?xml version="1.0" encoding="utf-8"?>' + text).encode("utf-16"),
        lambda text: ('<?xml version="1.0" encoding="GBK"?>' + text).encode("gbk"),
        lambda text: text + "\n\0",
        lambda text: text + "\0left over",
        lambda text: "<!DOCTYPE robot>" + text,
        lambda text: '<!DOCTYPE robot SYSTEM "missing.dtd">' + text,
        lambda text: text.replace("</robot>", '<gazebo><sensor:camera a:b="c"/></gazebo></robot>'),
        lambda text: '\n  <?xml version="1.0"?>\n' + text,
    ],
)
def test_files_as_they_are_saved(read, spoil):
    chain = read(spoil(urdf(joint("coudé", "revolute", "a", "b", '<origin xyz="1 2 3"/>'))))
    assert chain.joint_names == ["coudé"]
    assert_close(chain.forward([0]).translation, [1, 2, 3])


AB, BC = joint("i", "revolute", "a", "b"), joint("j", "revolute", "b", "c")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (one("revolute", '<axis xyz="0 0 0"/>'), "joint 'j': the axis"),
        (one("revolute", '<origin xyz="1 2"/>'), "joint 'j': .* should hold 3 numbers"),
        (one("revolute", '<origin xyz="0,5 0 0"/>'), "should hold 3 numbers"),
        (one("revolute", '<origin xyz="inf 0 0"/>'), "joint 'j': .*infinity"),
        (one("revolute", '<origin xyz="1 0 0"/><origin/>'), "2 <origin> tags"),
        (versioned("1.2", "revolute", '<limit lower="1" upper="-1"/>'), "URDF 1.2 forbids"),
        (versioned("1.2", "prismatic", '<limit upper="1"/>'), "both lower and upper"),
        (versioned("1.2", "revolute"), "both lower and upper"),
        (versioned("1.3", "fixed"), "not one of the versions"),
        (versioned("1", "fixed"), "not one of the versions"),
        (versioned("1.1", "fixed", '<origin rpy="0 0 0" quat_xyzw="0 0 0 1"/>'), "both rpy and"),
        (versioned("1.1", "fixed", '<origin quat_xyzw="0 0 0 0"/>'), "joint 'j': .*zero"),
        (versioned("1.1", "fixed", '<origin quat_xyzw="0 0 1"/>'), "should hold 4 numbers"),
        (one("revolute", '<mimic joint="k"/>'), "mimics 'k', which does not exist"),
        (one("hinge"), "the type must be one of"),
        (one("revolute", '<origin xyz="${width} 0 0"/>'), "unexpanded xacro"),
        (one("revolute", '<xacro:insert_block name="origin"/>'), "unexpanded xacro"),
        (urdf(AB, '<xacro:include filename="hand.xacro"/>'), "unexpanded xacro"),
        (urdf("<xacro:arm/>"), "unexpanded xacro"),
        ("<robot><xacro:arm/></robot>", "unexpanded xacro"),
        (urdf(AB, BC, joint("k", "fixed", "c", "a")), "cycle: a -> b -> c -> a|cycle: b -> c -> a"),
        (urdf(AB, BC, joint("k", "fixed", "a", "c")), "'c' is the child of both 'j' and 'k'"),
        (urdf(AB, BC).replace('<link name="a"/>', ""), "its parent 'a' is missing"),
        (urdf(AB).replace('<parent link="a"/>', ""), "its <parent> is missing"),
        (urdf(AB, '<link name="z"/>'), "no joint connects the root links 'a', 'z'"),
        (urdf(AB, '<link name="a"/>'), "2 links are named 'a'"),
        (urdf(AB)[:-20], "not well-formed XML"),
        ("<sdf/>", "not a <sdf>"),
        ("<robot/>", "at least one link"),
        ('<!DOCTYPE robot [<!ENTITY n "a">]><robot><link name="&n;"/></robot>', "entities"),
    ],
)
def test_errors_name_the_file_and_the_cause(read, text, message):
    with pytest.raises(ValueError, match=message) as error:
        read(text)
    assert "robot.urdf" in str(error.value)


def test_real_robots(data):
    sizes = {path.stem: len(ch.Chain.from_urdf(path).limits) for path in data.glob("urdf/*.urdf")}
    assert sizes == {
        "bullet_humanoid": 21,
        "hyq_floating": 18,
        "kinova": 6,
        "kuka_iiwa": 7,
        "panda": 8,
        "planar_slider": 9,
        "r2d2_flexible": 8,
        "romeo": 33,
        "solo12": 12,
        "ur5": 6,
    }


def test_comments_may_hold_what_xml_forbids(tmp_path):
    text = one("revolute").encode().replace(b"<joint", b"<!-- ---- 90\xb0 ---- --><joint")
    (tmp_path / "robot.urdf").write_bytes(text)
    assert ch.Chain.from_urdf(tmp_path / "robot.urdf").joint_names == ["j"]


def test_xacro_under_another_prefix_is_refused(tmp_path):
    path = tmp_path / "robot.urdf"
    path.write_text(
        '<robot xmlns:x="http://www.ros.org/wiki/xacro"><x:include filename="arm.xacro"/>'
        '<link name="a"/><link name="b"/><joint name="j" type="fixed">'
        '<parent link="a"/><child link="b"/></joint></robot>'
    )
    with pytest.raises(ValueError, match="unexpanded xacro"):
        ch.Chain.from_urdf(path)


@pytest.mark.parametrize("version", ["1.1", "1.2"])
def test_quaternions_as_urdfdom_reads_them(read, version):
    text = versioned(version, "continuous", '<origin xyz="1 2 3" quat_xyzw="0.2 -0.4 1 0.6"/>')
    theirs = pinocchio.buildModelFromXML(text).jointPlacements[1].homogeneous
    assert_close(read(text).forward([0]).as_matrix(), theirs, 1e-14)


def test_a_quaternion_needs_its_version(read):
    turn = joint("turn", "fixed", "a", "b", '<origin quat_xyzw="0 0 0.7071068 0.7071068"/>')
    text = urdf(turn, joint("reach", "fixed", "b", "c", '<origin xyz="1 0 0"/>'))
    with pytest.raises(ValueError, match=r"not part of URDF 1\.0") as error:
        read(text)
    advice = re.search(r'version="\S+"', str(error.value))[0]
    assert_close(
        read(text.replace("<robot", f"<robot {advice}")).forward([]).translation, [0, 1, 0]
    )
    with pytest.warns(DataWarning, match="its rpy counts"):
        chain = read(text.replace("quat_xyzw", 'rpy="0 0 0" quat_xyzw'))
    assert_close(chain.forward([]).translation, [1, 0, 0])


def test_limits_in_the_wrong_order(read):
    with pytest.warns(
        DataWarning, match=r"robot\.urdf: joint 'j': its lower limit, 1\.5, is above"
    ):
        chain = read(one("revolute", Z + '<limit lower="1.5" upper="-1"/>'))
    assert chain.limits.tolist() == [[-1, 1.5]]
    assert_close(chain.forward([2]).rotation, SO3.about_z(2))


def gripper(lower, upper):
    follows = f'<limit lower="{lower}" upper="{upper}"/><mimic joint="i" multiplier="-1"/>'
    leader = joint("i", "revolute", "a", "b", '<limit lower="0" upper="0.8"/>')
    return urdf(leader, joint("j", "revolute", "b", "c", follows))


def test_the_limits_of_a_mimic_count(read):
    assert read(gripper(-0.1, 0)).limits.tolist() == [[0, 0.1]]


@pytest.mark.parametrize("limits", [(0, 0.9), (0, 0), (0.2, 0.3)])
def test_but_not_where_they_would_lock_its_leader(read, limits):
    with pytest.warns(DataWarning, match="joint 'j' has the limits .* ignored them"):
        assert read(gripper(*limits)).limits.tolist() == [[0, 0.8]]


@pytest.mark.parametrize("name", ["肩", "плечо", "ü", "90°", "épaule_à", "関節1", "어깨"])
@pytest.mark.parametrize("end", ["", "\0"])
def test_names_in_any_script(read, name, end):
    assert read(urdf(joint(name, "revolute", "a", "b")) + end).joint_names == [name]
