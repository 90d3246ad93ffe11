import os
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from urllib.parse import parse_qs, urlsplit

import pytest
import tifffile

from sectio.cli import main
from sectio.result.storage import load_result
from support.cohorts import HANGS, BoxSegmenter, InlinePool, contents, read_csv, write_slide


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """`sectio demo` as a user runs it, with the main process's imports on stderr."""
    folder = tmp_path_factory.mktemp("demo")
    command = [sys.executable, "-X", "importtime", "-m", "sectio", "demo"]
    return folder / "sectio-demo", subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)


@pytest.fixture
def sectio(monkeypatch, capsys, tmp_path):
    """The command line with the real models, in this process, which imports torch only once for all tests."""
    monkeypatch.setattr("sectio.cohort.pools.LocalPool", lambda *_: InlinePool())
    monkeypatch.chdir(tmp_path)

    def sectio(*arguments):
        monkeypatch.setattr(sys, "argv", ["sectio", *map(str, arguments)])
        with pytest.raises(SystemExit) as exited:
            main()
        return exited.value.code, *capsys.readouterr()

    return sectio


def damage_last_tile(path, cut=False):
    with tifffile.TiffFile(path) as file:
        offset, length = file.pages[0].dataoffsets[-1], file.pages[0].databytecounts[-1]
    data = path.read_bytes()
    path.write_bytes(data[:offset] + (b"" if cut else bytes(length) + data[offset + length :]))


def test_demo(demo):
    out, done = demo
    assert "demo.tif: 3 sections" in done.stdout
    assert len(load_result(out / "demo").sections) == len(read_csv(out / "sections.csv")) == 3
    assert (out / "demo/overview.png").is_file()
    assert (out / "report.html").is_file()


def test_only_the_worker_imports_torch(demo):
    imported = {line.rpartition("|")[2].strip() for line in demo[1].stderr.splitlines()}
    assert "sectio.cohort.run" in imported
    assert "torch" not in imported


def test_demo_keeps_a_users_file(sectio, tmp_path):
    (tmp_path / "demo.tif").write_text("mine")
    assert sectio("demo", "-o", ".")[0] == 1
    assert (tmp_path / "demo.tif").read_text() == "mine"


def test_options_reach_the_result(sectio, demo, tmp_path):
    options = [
        "--keep-pen",
        "--um-per-px",
        "2",
        "--min-section-mm2",
        "0.5",
        "--tumor",
        "Colorectal",
        "--export",
        "asap",
    ]
    assert sectio("segment", demo[0] / "demo.tif", "-o", "out", *options)[0] == 0
    result = load_result(tmp_path / "out/demo")
    assert (result.frame.um_per_px_x, result.options.keep_pen, result.options.min_section_mm2) == (2, True, 0.5)
    assert [model.name for model in result.models] == ["tissue", "colorectal"]
    assert "tumor_score" in read_csv(tmp_path / "out/slides.csv")[0]
    assert (tmp_path / "out/demo/asap.xml").is_file()
    assert "(done earlier)" in sectio("segment", demo[0] / "demo.tif", "-o", "out", *options)[1]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("gone.svs", "There is no file"),
        ("empty.svs", "empty.svs: The file is empty"),
        ("unscaled.tif", "--um-per-px"),
        ("good.tif --um-per-px 500", "--um-per-px must be"),
        ("good.tif --model nonesuch", "No tissue model 'nonesuch'"),
        ("good.tif --tumor breast", "only 'colorectal'"),
        ("good.tif --tta", "Add --tumor"),
        ("good.tif --device abacus", "no device 'abacus'"),
        ("good.tif --export pdf", "no export format"),
        ("good.tif --jobs 0", "--jobs must be"),
        ("good.tif --timeout nan", "--timeout must be"),
        ("good.tif -o good.tif", "cannot be written"),
    ],
)
def test_bad_input_gives_one_line_and_no_output(sectio, tmp_path, arguments, cause):
    write_slide(tmp_path / "good.tif")
    write_slide(tmp_path / "unscaled.tif", um_per_px=None)
    (tmp_path / "empty.svs").touch()
    code, _, errors = sectio("segment", "-o", "out", *arguments.split())
    assert code == 1
    assert cause in errors
    assert len(errors.splitlines()) == 1
    assert not (tmp_path / "out").exists()


def test_bad_slides_are_listed_and_the_rest_is_done(sectio, demo, tmp_path):
    (tmp_path / "in").mkdir()
    for name in ("a_good", "c_truncated", "d_corrupt_tile", "e_good"):
        rgb = tifffile.imread(demo[0] / "demo.tif")[::4, ::4]
        scale = {"resolution": (1250, 1250), "resolutionunit": "CENTIMETER"}
        tifffile.imwrite(tmp_path / f"in/{name}.tif", rgb, tile=(128, 128), compression="jpeg", **scale)
    (tmp_path / "in/b_empty.tif").touch()
    damage_last_tile(tmp_path / "in/c_truncated.tif", cut=True)
    damage_last_tile(tmp_path / "in/d_corrupt_tile.tif")

    code, printed, _ = sectio("segment", "in", "-o", "out")
    rows = read_csv(tmp_path / "out/slides.csv")
    assert code == 1
    assert [row["status"] for row in rows] == ["ok", "failed", "failed", "failed", "ok"]
    assert all(row["reason"] in printed and "Unexpected" not in row["reason"] for row in rows)
    assert sorted(path.name for path in (tmp_path / "out").glob("*_*")) == ["a_good", "e_good"]


@pytest.mark.skipif(os.name == "nt", reason="Windows allows no such name")
def test_a_name_cannot_drive_the_terminal(sectio, tmp_path):
    (tmp_path / "\x1b[2J[red].svs").touch()
    write_slide(tmp_path / "blank.tif", tissue_px=0)
    _, printed, errors = sectio("segment", ".", "-o", "out")
    assert "\\x1b[2J[red].svs" in printed
    assert "\x1b" not in printed + errors


def test_through_a_server(sectio, demo, tmp_path, monkeypatch):
    monkeypatch.setenv("SECTIO_TOKEN", "a-token-for-this-test-only")
    command = [sys.executable, "-m", "sectio", "serve", "--port", "0", "--exit-with-stdin"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=os.environ) as server:
        arguments = ["segment", demo[0] / "demo.tif", "-o", "out", "--server", server.stdout.readline().split()[-1]]
        assert "The server has no tissue model" in sectio(*arguments, "--model", "nonesuch")[2]
        assert sectio(*arguments)[0] == 0
        assert "(done earlier)" in sectio(*arguments)[1]
        monkeypatch.setenv("SECTIO_TOKEN", "another-token-for-this-test")
        assert "token" in sectio(*arguments)[2]
    remote, local = load_result(tmp_path / "out/demo"), load_result(demo[0] / "demo")
    assert remote.tissue_area_mm2 == pytest.approx(local.tissue_area_mm2, rel=0.01)


def test_with_several_slides_the_pixel_size_only_fills_gaps(sectio, tmp_path):
    write_slide(tmp_path / "scaled.tif")
    write_slide(tmp_path / "unscaled.tif", um_per_px=None)
    code, printed, _ = sectio("segment", "scaled.tif", "unscaled.tif", "-o", "out", "--um-per-px", "4")
    assert code == 0
    assert "--um-per-px did not apply to 1 slide" in printed
    assert [load_result(tmp_path / "out" / name).frame.um_per_px_x for name in ("scaled", "unscaled")] == [8, 4]


@pytest.fixture
def boxes(monkeypatch):
    monkeypatch.setattr("sectio.cohort.slide_job.LocalSegmenter", BoxSegmenter)


def test_the_summary_gives_the_scores_and_what_needs_a_look(sectio, boxes, tmp_path):
    for name, side in {"a": 40, "b": 160, "c": 0}.items():
        write_slide(tmp_path / f"in/{name}.tif", tissue_px=side)
    printed = sectio("segment", "in", "-o", "out", "--tumor", "colorectal")[1]
    assert "b.tif 0.80, a.tif 0.20" in printed
    assert "need a look: 1 suspicious, 1 no tissue." in printed
    printed = sectio("segment", "in/a.tif", "-o", "out")[1]
    assert "a.tif: 1 section, 0.10 mm² of tissue at 8 µm/px, tumor score 0.20 (done earlier)" in printed
    assert "Focus 1: 0.10 mm² in section 1, under the cut-off of 0.5" in printed
    assert "also hold 2 slides from earlier runs" in printed


@pytest.fixture
def archive(tmp_path):
    """The address of a loopback server that gives the file named by `id` to those who know the key."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            query = parse_qs(urlsplit(self.path).query)
            file = tmp_path / "served" / query.get("id", ["none"])[0]
            if query.get("key") != ["SECRET"] or not file.is_file():
                return self.send_error(403)
            data = file.read_bytes()
            first, last = (self.headers["Range"] or f"bytes=0-{len(data)}")[6:].split("-")
            part = data[int(first) : int(last) + 1]
            self.send_response(206 if self.headers["Range"] else 200)
            self.send_header("Content-Range", f"bytes {first}-{int(first) + len(part) - 1}/{len(data)}")
            self.send_header("Content-Length", str(len(part)))
            self.end_headers()
            return self.wfile.write(part * (self.command == "GET"))

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def test_slides_at_urls_resume_and_export_and_their_secrets_go_nowhere(sectio, boxes, archive, tmp_path):
    write_slide(tmp_path / "served/1")
    write_slide(tmp_path / "served/2", tissue_px=50)
    urls = [f"http://me:SECRET@{archive}/s/0SECRET-key/..%2Fa%20b.tif?id={number}&key=SECRET" for number in (1, 2, 3)]
    (tmp_path / "list.csv").write_text("\n".join(["slide,label", *(f"{url},{url}" for url in urls)]))
    runs = [sectio("segment", "list.csv", "-o", "out"), sectio("segment", urls[1], "-o", "out")]
    assert [row["tissue_area_mm2"] for row in read_csv(tmp_path / "out/slides.csv")] == ["0.6400", "0.1600", ""]
    assert "0.16 mm² of tissue at 8 µm/px (done earlier)" in runs[1][1]
    runs += [sectio("export", "out", "--export", "mask", *more) for more in ([], ["--slides", "list.csv"])]
    assert "--slides" in runs[2][1] and "2 of 3 slides" in runs[3][1]
    runs.append(sectio("segment", urls[2], "-o", "other"))
    assert runs[4][0] == 1
    assert "SECRET" not in str(runs) + str(contents(tmp_path / "out"))


CTRL_C = """
import os, signal, threading, time
import sectio.cli, sectio.cohort.slide_job, support.cohorts

def press():
    while not os.path.exists("out/a"):
        time.sleep(0.1)
    time.sleep(2)
    # As on Windows, the signal arrives in another thread, and so does not wake the main one.
    signal.raise_signal(signal.SIGINT)

threading.Thread(target=press, daemon=True).start()
sectio.cohort.slide_job.LocalSegmenter = support.cohorts.BoxSegmenter
sectio.cli.main()
"""


def test_ctrl_c_does_not_wait_for_the_slide(tmp_path):
    write_slide(tmp_path / "in/a.tif")
    write_slide(tmp_path / "in/b.tif", width=HANGS)
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[1]), *sys.path])}
    command = [sys.executable, "-c", CTRL_C, "segment", "in", "-o", "out", "--jobs", "1"]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, timeout=300)
    assert (done.returncode, done.stdout[:31]) == (130, b"Stopped with 1 of 2 slides done")
