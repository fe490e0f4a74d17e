from nearwise import OutputCodeSVC
from nearwise.cli import warmup
from nearwise.svm.smo import advance


def test_the_wait_is_announced_once(tmp_path, monkeypatch, capsys):
    started = []

    class Child:
        def __init__(self, words, **_):
            started.append(words[-1])

        def wait(self):
            return 0

    monkeypatch.setattr(warmup.subprocess, "Popen", Child)
    for _ in range(2):
        warmup.compile_once(str(tmp_path))
    assert started == ["solver", "distances"]
    assert capsys.readouterr().err.count("Compiling") == 1


def test_it_compiles_the_solver_that_a_fit_needs(blobs):
    OutputCodeSVC().fit(*blobs[:2])
    before = len(advance.load().signatures)
    warmup._solver()
    assert len(advance.load().signatures) == before
