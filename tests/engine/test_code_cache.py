"""Compiled code on disk: reused when it is right, and never otherwise."""

import os
import subprocess
import sys

import pytest

from chasles.engine.cpu import compiler
from chasles.engine.cpu.code_cache import cached

posix = pytest.mark.skipif(os.name != "posix", reason="only POSIX has these permissions")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("CHASLES_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_a_second_process_compiles_nothing_and_gives_the_same_bits(folder):
    def run(before):
        work = (
            "import chasles as ch; g = ch.SE3.random(50, rng=0)\n"
            "print(ch.mean(g).log().tolist(), ch.Chain.example_arm().inverse(g).q.sum())"
        )
        return subprocess.check_output([sys.executable, "-c", f"{before}\n{work}"])

    no_compiler = "from chasles.engine.cpu import compiler; del compiler._object_code"
    assert run("") == run(no_compiler)


@pytest.mark.parametrize("damage", [lambda x: x[:-1], lambda x: b"", lambda x: x[:-1] + b"?"])
def test_a_damaged_file_is_replaced(folder, damage):
    cached("source", lambda: b"code")
    (path,) = folder.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert cached("source", lambda: b"again") == b"again"
    assert cached("source", pytest.fail) == b"again"


def test_sources_that_share_a_file_keep_their_own_code(folder):
    for _ in range(2):
        for i in range(300):
            assert cached(str(i), str(i).encode) == str(i).encode()
    assert len(list(folder.iterdir())) < 300


def test_code_for_one_processor_or_setting_serves_no_other(folder, monkeypatch):
    ir = "define i32 @f() { ret i32 7 }"
    compiler.compile_module(ir, ["f"], True)
    compiler.compile_module(ir, ["f"], False)
    plainest = compiler.Target(compiler.host().triple, "generic")
    monkeypatch.setattr(compiler, "host", lambda: plainest)
    compiler.compile_module(ir, ["f"], True)
    assert len({path.read_bytes() for path in folder.iterdir()}) == 3


@pytest.mark.parametrize("setting", ["", "relative", "{}/a file/below"])
def test_without_a_folder_it_only_compiles(setting, tmp_path, monkeypatch):
    (tmp_path / "a file").touch()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CHASLES_CACHE_DIR", setting.format(tmp_path))
    assert [cached("source", lambda x=x: x) for x in (b"a", b"b")] == [b"a", b"b"]
    assert os.listdir() == ["a file"]


@posix
def test_the_default_folder_is_private(tmp_path, monkeypatch):
    monkeypatch.delenv("CHASLES_CACHE_DIR")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    cached("source", lambda: b"code")
    assert (tmp_path / "chasles").stat().st_mode & 0o777 == 0o700


@posix
def test_a_folder_that_others_can_write_to_is_not_read(folder, monkeypatch):
    cached("source", lambda: b"planted")
    folder.chmod(0o777)
    assert cached("source", lambda: b"code") == b"code"
    folder.chmod(0o700)
    monkeypatch.setattr(os, "geteuid", lambda: folder.stat().st_uid + 1)
    assert cached("source", lambda: b"code") == b"code"
