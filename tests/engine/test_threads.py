import multiprocessing
import os
import sys

import numpy as np
import pytest

import chasles as ch
from chasles.engine.threads import run_in_pieces
from tests.support.backends import run_fresh


@pytest.mark.parametrize("threads", [1, 2, 7])
def test_pieces_cover_the_batch_once(threads):
    visits = np.zeros(1001, int)

    def work(start, stop):
        visits[start:stop] += 1
        return start == 990

    assert run_in_pieces(work, len(visits), 10, threads)
    assert (visits == 1).all()


@pytest.mark.skipif(sys.platform != "linux", reason="sets the affinity")
def test_number_of_threads(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(6))
    for setting, expected in [("", 6), ("2", 2), ("3,1", 3), ("99", 6), ("0", 6), ("many", 6)]:
        monkeypatch.setenv("OMP_NUM_THREADS", setting)
        assert ch.get_num_threads() == expected
    ch.set_num_threads(9)
    assert ch.get_num_threads() == 9
    ch.set_num_threads(None)
    assert ch.get_num_threads() == 6


def test_many_threads_make_their_first_calls_at_once():
    printed = run_fresh("""
        import sys, threading
        from concurrent.futures import ThreadPoolExecutor
        import numpy as np
        from chasles import SE3

        sys.setswitchinterval(1e-5)
        together = threading.Barrier(12)

        def error(seed):
            xi = np.random.default_rng(seed).uniform(-1, 1, (10 ** (seed % 6), 6))
            together.wait()
            return abs(SE3.from_matrix(SE3.exp(xi).as_matrix()).log() - xi).max()

        print(max(ThreadPoolExecutor(12).map(error, range(12))))
    """)
    assert float(printed) < 1e-14


@pytest.mark.skipif(not hasattr(os, "fork"), reason="forks")
def test_a_child_forked_during_compiles_and_large_calls_works():
    printed = run_fresh("""
        import os, signal, threading
        import numpy as np
        import chasles as ch

        ch.set_num_threads(3)
        v = np.full((300_000, 3), 0.1)
        ch.SO3.exp(v)

        def keep_compiling():
            for i in range(1, 1000):
                ch.SO3.from_matrix(ch.SO3.exp(v).as_matrix(), atol=1e-5 * i)

        threading.Thread(target=keep_compiling, daemon=True).start()
        statuses = []
        for _ in range(12):
            if (child := os.fork()) == 0:
                signal.alarm(60)
                os._exit(int(abs(ch.SE2.exp(v).log() - v).max() > 1e-15))
            statuses.append(os.waitpid(child, 0)[1])
        print(set(statuses), flush=True)
        os._exit(0)
    """)
    assert printed == "{0}"


def test_works_while_the_interpreter_exits():
    printed = run_fresh("""
        import atexit
        import numpy as np
        import chasles as ch

        atexit.register(lambda: print(ch.SO3.exp(np.zeros((500_000, 3))).angle().max()))
        ch.SO3.exp(np.zeros(3))  # The handler needs this code, and compiles more.
    """)
    assert printed == "0.0"


def test_numpy_use_imports_no_optional_package():
    printed = run_fresh("""
        import sys
        import chasles as ch

        ch.losses.chordal(ch.SO3.random(), ch.SO3.about_x(1), symmetry=ch.symmetry.octahedral())
        print({"torch", "jax", "scipy", "click"} & set(sys.modules))
    """)
    assert printed == "set()"


def test_an_error_in_one_piece_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        run_in_pieces(lambda start, stop: 1 / (start - 90), 100, 10, 3)


def test_a_spawned_child_works():
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.apply(
            ch.SO3.angle, [ch.SO3.about_x(np.full(300_000, 0.5))]
        ).max() == pytest.approx(0.5)


@pytest.mark.skipif(sys.platform == "win32", reason="sets a timer signal")
def test_ctrl_c_during_large_calls_leaves_the_library_working():
    printed = run_fresh("""
        import signal
        import numpy as np
        import chasles as ch

        ch.set_num_threads(3)
        v = np.full((2_000_000, 3), 0.1)
        ch.SO3.exp(v).log()
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        for i in range(1, 30):
            try:
                signal.setitimer(signal.ITIMER_REAL, i * 3e-4)
                while True:
                    ch.SO3.exp(v).log()
            except KeyboardInterrupt:
                pass
        print(abs(ch.SO3.exp(v).log() - v).max())
    """)
    assert float(printed) < 1e-15


def test_sums_of_tensors_respect_pytorchs_number_of_threads():
    printed = run_fresh("""
        import threading
        import torch
        import chasles as ch

        ch.set_num_threads(4)
        torch.set_num_threads(1)
        for shape in [(400_000,), (20, 20_000), (2, 2, 200_000)]:
            ch.mean(ch.SO3.exp(torch.zeros(*shape, 3)), method="chordal")
        print([thread.name for thread in threading.enumerate()])
    """)
    assert printed == "['MainThread']"
