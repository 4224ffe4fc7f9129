import mujoco
import numpy as np
import pytest

import chasles as ch
from chasles import SE3, SO3
from tests.kinematics.robots import CRAB, saved
from tests.support.backends import assert_close

MODEL = """<mujoco>
<compiler eulerseq="zYx"/>
<default><geom size="0.1"/>
  <default class="limb"><joint axis="1 2 2" range="-40 90"/></default></default>
<worldbody>
  <body name="table" pos="1 0 0" euler="10 20 30"><site name="table" pos="0 0 1"/></body>
  <body name="torso" pos="0 0 1" euler="0 0 45"><freejoint name="root"/><geom/>
    <frame pos="0 0.1 0" zaxis="1 1 0">
      <body name="arm" pos="0.2 0 0" childclass="limb"><geom/>
        <joint name="lift" pos="0.1 0 0.05" ref="25"/>
        <joint name="reach" type="slide" axis="0 1 0" ref="0.2" range="0 0.5"/>
        <joint axis="0 0 1" pos="0 0.2 0" limited="false"/>
        <body pos="0 0 0.3" xyaxes="0 1 0 0 0 1"><geom/>
          <joint name="wrist" type="ball" pos="0.02 0.03 0" range="0 60"/>
          <site name="grip" pos="0 0 0.1" axisangle="1 0 0 30"/><site/>
        </body>
      </body>
    </frame>
  </body>
</worldbody>
</mujoco>"""


def test_poses_equal_those_of_mujoco(tmp_path, rng):
    chain = ch.Chain.from_mjcf(saved(tmp_path, MODEL, "model.xml"))
    model = mujoco.MjModel.from_xml_string(MODEL)
    state, q = mujoco.MjData(model), rng.normal(size=12)
    state.qpos = [*q[3:6], *SO3.exp(q[:3]).as_wxyz(), *q[6:9], *SO3.exp(q[9:]).as_wxyz()]
    mujoco.mj_kinematics(model, state)
    parts = {
        name: state.body(i) for i, name in enumerate(["world", "table", "torso", "arm", "body:4"])
    }
    for name, part in (parts | {"grip": state.site("grip"), "table:site": state.site(0)}).items():
        expected = SE3.from_parts(SO3.from_matrix(part.xmat.reshape(3, 3)), part.xpos)
        assert_close(chain.forward(q, name), expected)
    assert chain.joint_names[6:10] == ["lift", "reach", "joint:3", "wrist:rx"]
    assert_close(chain.limits[6:9], [np.radians([-40, 90]), [0, 0.5], [-np.inf, np.inf]])
    assert_close(np.linalg.norm(chain.limits[9:], axis=0), np.radians(60))


def test_errors_name_the_file(tmp_path):
    with pytest.raises(FileNotFoundError):
        ch.Chain.from_mjcf(tmp_path / "absent.xml")
    with pytest.raises(ValueError, match=r"(?s)bad\.xml: .*elbow"):
        ch.Chain.from_mjcf(saved(tmp_path, MODEL.replace('"slide"', '"elbow"'), "bad.xml"))


def test_urdf_from_text_equals_its_file(tmp_path):
    text = f'\ufeff<?xml version="1.0" encoding="latin-1"?><!-- a -- b -->{CRAB}'.replace(
        "hip", "hüfte"
    )
    from_file = ch.Chain.from_urdf(saved(tmp_path, CRAB.replace("hip", "hüfte")))
    assert ch.Chain.from_urdf_text(text).__getstate__() == from_file.__getstate__()
    with pytest.raises(ValueError, match=r"use Chain\.from_urdf"):
        ch.Chain.from_urdf_text("robot.urdf")
    with pytest.raises(ValueError, match="the text is not well-formed XML: line 1"):
        ch.Chain.from_urdf_text("<robot>")
