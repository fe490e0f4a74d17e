import io
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.datasets import dump_svmlight_file

import nearwise as nw
from nearwise.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, table):
    monkeypatch.chdir(tmp_path)
    table[0].assign(id=[f"p{i}" for i in range(90)], grade=table[1]).to_csv("people.csv", index=False)

    def run(line, status=0):
        assert main(line.split()) == status, capsys.readouterr().err
        return capsys.readouterr()

    return run


def test_the_main_job(run, tmp_path):
    out, err = run("compare people.csv --methods hiknn,svm npbasir --repeats 1")
    assert "hubness" in out
    assert "90 rows, 3 features" in err
    folder = tmp_path / "nearwise-people"
    assert {"report.html", "scores.csv", "scores.md", "scores.tex", "model.nw"} < {
        path.name for path in folder.iterdir()
    }
    assert list(pd.read_csv(folder / "scores.csv").columns[:4]) == ["dataset", "method", "fold", "accuracy"]
    assert out.startswith("The winner is svm")
    assert "95% interval" in out.splitlines()[0]
    assert json.loads(run("rank nearwise-people/scores.csv --json").out)["winner"] == "svm"

    pd.read_csv("people.csv").iloc[::-1, ::-1].replace("red", "new").to_csv("again.csv", index=False)
    out, err = run("predict nearwise-people/model.nw again.csv --top 2")
    answers = pd.read_csv(io.StringIO(out))
    assert list(answers.columns) == ["id", "prediction", "confidence", "prediction_2", "confidence_2"]
    assert answers.loc[0, ["id", "prediction"]].tolist() == ["p89", "top"]
    assert "Accuracy" in err


def test_a_users_own_method_takes_part(run, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path[:])
    (tmp_path / "my_baselines.py").write_text("from sklearn.naive_bayes import GaussianNB\nbayes = GaussianNB()\n")
    out, _ = run("compare people.csv --methods svm my_baselines:bayes --repeats 1")
    assert "my_baselines:bayes scores" in out.splitlines()[0]
    _, err = run("compare people.csv --methods sklearn.tree:DecisionTreeClassifier --repeats 1")
    assert "No model is saved" in err
    assert not (tmp_path / "nearwise-people/model.nw").exists()
    assert "Cannot make the method" in run("compare people.csv --methods my_baselines:absent", 2).err


@pytest.mark.parametrize("baseline", ["logistic", "boosting"])
def test_a_baseline_that_wins_is_saved(run, baseline):
    out, _ = run(f"compare people.csv --methods largest-class {baseline} --repeats 1 --out results")
    assert out.startswith(f"The winner is {baseline}")
    assert nw.load("results/model.nw").method == baseline


def test_an_audit_writes_its_findings(run, tmp_path):
    people = pd.read_csv("people.csv")
    truth, people.loc[0, "grade"] = people.loc[0, "grade"], people.loc[89, "grade"]
    people.assign(id="=" + people["id"]).to_csv("spoilt.csv", index=False)
    people.drop(columns="grade")[:20].to_csv("new.csv", index=False)
    for _ in range(2):  # its own findings may be replaced
        out, _ = run("audit spoilt.csv -o findings.csv --unlabelled new.csv")
    found = pd.read_csv("findings.csv")
    assert found.loc[0, ["finding", "row", "id", "suggested"]].tolist() == ["wrong label", 0, "'=p0", truth]
    assert sorted(found["id"][found["finding"] == "label next"]) == sorted(people["id"][:20])
    assert "wrong label" in out
    assert "would be lost" in run("audit spoilt.csv -o people.csv", 2).err


@pytest.mark.parametrize("header", ["problem,algorithm,auc", "a,b,c", "Classifier,Dataset,F1"])
def test_rank_reads_a_long_table_under_any_names(run, tmp_path, header):
    lines = [(f"set{i}", name, 0.5 + i / 20 + j / 100) for i in range(6) for j, name in enumerate(["x", "y", "z"])]
    table = pd.DataFrame(lines).iloc[:, [1, 0, 2] if header[0] == "C" else [0, 1, 2]]
    table.to_csv("long.csv", header=header.split(","), index=False)
    assert json.loads(run("rank long.csv --json").out)["mean_ranks"] == {"z": 1, "y": 2, "x": 3}


def test_a_fixed_test_file(run):
    pd.read_csv("people.csv")[::2].to_csv("a.csv", index=False)
    pd.read_csv("people.csv")[1::2].to_csv("b.csv", index=False)
    found = json.loads(run("compare a.csv --test b.csv --methods knn hw --json").out)
    assert found["datasets"]["a"]["design"] == "a fixed test set of 45 rows"


def test_diagnose(run, tmp_path):
    found = json.loads(run("diagnose iris --json -k 3").out)
    assert (found["n_rows"], found["n_features"], found["n_classes"], sum(found["occurrence"])) == (150, 4, 3, 450)
    assert "Anti-hubs" in run("diagnose people.csv --plot counts.png").out
    assert (tmp_path / "counts.png").read_bytes().startswith(b"\x89PNG")
    assert "Without labels" in run("diagnose people.csv --no-label --ignore grade").out


def test_svmlight_queries_without_the_highest_feature(run):
    X, y = np.array([[1, 0, 0], [2, 0, 0], [0, 1, 0], [0, 2, 5]] * 3), [0, 0, 1, 1] * 3
    dump_svmlight_file(X, y, "train.svm")
    dump_svmlight_file(X[2:3], y[2:3], "test.svm")
    run("fit train.svm --method hiknn -o m.nw")
    assert json.loads(run("predict m.nw test.svm --json").out)["accuracy"] == 1


def test_reduce_writes_a_file_that_trains_a_model(run):
    run("reduce people.csv --budget 20% -o few.csv")
    assert nw.read_dataset("few.csv").X.shape == (18, 3)
    run("fit few.csv --method hiknn -o m.nw")
    assert json.loads(run("predict m.nw people.csv --json").out)["accuracy"] > 0.8


def test_rank_anyones_table(run, tmp_path):
    lines = [f"set {i};0,{20 + i};0,{10 + i};0,{40 + i}" for i in range(12)]
    (tmp_path / "errors.csv").write_text("\n".join(["data;a;b;c", *lines]))
    assert run("rank errors.csv --lower-is-better --plot ranks.svg").out.startswith("b has the best")
    (tmp_path / "errors.csv").write_text("data,a,b\nx,1,2\ny,,3\n")
    assert "'a' on data set 'y' is empty" in run("rank errors.csv", 2).err


def test_faces(run, tmp_path, faces):
    for i, (image, person) in enumerate(zip(*faces, strict=True)):
        (folder := tmp_path / "faces" / f"person{person}").mkdir(parents=True, exist_ok=True)
        Image.fromarray((255 * image).astype(np.uint8)).save(folder / f"{i}.png")
    Image.fromarray(np.random.default_rng(0).integers(0, 255, (50, 40), np.uint8)).save("stranger.png")
    run("fit faces --method svm --reject 0.05 -o faces.nw")
    assert run("predict faces.nw faces/person3/25.png").out.splitlines()[1].startswith("25.png,person3,")
    assert run("predict faces.nw stranger.png").out.splitlines()[1].startswith("stranger.png,unknown,")
    assert "Accuracy" in run("predict faces.nw faces").err
    found = json.loads(run("reproduce faces faces --runs 1 --json").out)
    assert len(found["findings"]) == 5
    assert (tmp_path / "nearwise-faces-paper" / "report.html").read_text(encoding="utf-8").count("<svg") == 3


def test_users_text_stays_text(run, tmp_path):
    labels = ["=1+1", "[red]\x1b[2J"] * 6
    pd.DataFrame({"x": np.arange(12) % 2 + np.arange(12) / 99, "label": labels}).to_csv("odd.csv", index=False)
    assert "[red]\\x1b[2J" in run("diagnose odd.csv").out
    run("fit odd.csv --method knn -o m.nw")
    assert run("predict m.nw odd.csv").out.splitlines()[1].startswith("'=1+1,")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("compare absent.csv", "no such file"),
        ("compare text.csv", "'oops'"),
        ("compare single.csv", "only one class"),
        ("compare iris --methods best", "Unknown method 'best'"),
        ("compare iris --folds many", "many"),
        ("compare iris --out people.csv", "Cannot write"),
        ("compare iris --memory lots", "memory must be"),
        ("diagnose iris --colour", "--colour"),
        ("fit iris -o absent/m.nw", "folder does not exist"),
        ("fit iris -o m.nw --reject 5", "reject must be"),
        ("fit iris -o people.csv", "would be lost"),
        ("reduce people.csv -o people.csv", "also an input"),
        ("reduce iris --budget some -o few.csv", "--budget"),
        ("predict people.csv iris", "not a nearwise model"),
        ("reproduce faces iris", "folder of faces"),
    ],
)
def test_bad_input_gives_one_message_and_writes_nothing(run, tmp_path, line, message):
    (tmp_path / "text.csv").write_text("x,label\n" + "1.5,a\n2.5,b\n" * 9 + "oops,a\n")
    (tmp_path / "single.csv").write_text("x,label\n1.5,a\n2.5,a\n3.5,a\n")
    before = sorted(tmp_path.iterdir())
    out, err = run(line, 2)
    assert (out, err.count("nearwise: ")) == ("", 1)
    assert message in err
    assert sorted(tmp_path.iterdir()) == before


def test_help_loads_no_numerical_library():
    code = "import sys; from nearwise.cli import main; main(['compare', '--help']); assert 'numpy' not in sys.modules"
    assert (
        "--per-class" in subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout
    )


def test_rank_never_guesses_what_the_scores_are(run, tmp_path):
    (tmp_path / "years.csv").write_text("batch,A,B\n2011,.9,.8\n2015,.9,.85\n2020,.8,.7\n")
    assert run("rank years.csv").out.startswith("A has the best")
    (tmp_path / "long.csv").write_text("dataset,method,f1,seconds\nx,A,.9,1\nx,B,.8,5\ny,A,.7,2\ny,B,.6,9\n")
    assert "--score" in run("rank long.csv", 2).err
    found = json.loads(run("rank long.csv --score seconds --lower-is-better --json").out)
    assert found["mean_scores"] == {"A": 1.5, "B": 7}


def test_a_header_never_shifts_the_columns_of_a_model_without_names(run, tmp_path):
    rows = "".join(f"{1000 + 3 * i},{i % 2 + i / 100},{i % 2}\n" for i in range(30))
    (tmp_path / "bare.csv").write_text(rows)
    (tmp_path / "head.csv").write_text("id,a,grade\n" + rows)
    run("fit bare.csv --method knn -o m.nw")
    assert "--label" in run("predict m.nw head.csv", 2).err
    assert run("predict m.nw head.csv --label grade").out == run("predict m.nw bare.csv").out
