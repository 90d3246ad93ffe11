"""Slides on a web server of our own, on loopback."""

import re
import threading
import traceback
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import openslide
import pytest
import tiffslide
from PIL import Image

from sectio.errors import SlideError
from sectio.geometry.frames import Region
from sectio.slides.files import open_slide
from sectio.slides.formats import redact
from sectio.slides.slide import read_whole
from support import slide_files as files

RGB = files.stained(640, 448)
SIGNED = "?signature=s3cret%2F%2B"


class Handler(SimpleHTTPRequestHandler):
    def do_GET(self):
        server, wanted = self.server, re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        server.paths.add(self.path)
        if server.status:
            return self.send_error(server.status)
        if not (wanted and server.has_ranges):
            return super().do_GET()
        data = Path(self.translate_path(self.path)).read_bytes()
        part = data[int(wanted[1]) : int(wanted[2]) + 1]
        server.sent += len(part)
        self.send_response(206)
        self.send_header("Content-Range", f"bytes {wanted[1]}-{wanted[2]}/{len(data)}")
        self.send_header("Content-Length", str(len(part)))
        self.end_headers()
        return self.wfile.write(part)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.has_ranges, server.status, server.sent, server.paths = True, None, 0, set()
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def read(location, um_per_px=2):
    with open_slide(location, fallback_um_per_px=2) as slide:
        return read_whole(slide, Region.covering(slide.frame, um_per_px)).astype(int)


@pytest.mark.parametrize("name", ["a.tif", "a.svs", "Präparat 1.png"])
def test_a_url_gives_what_the_file_gives(tmp_path, server, name):
    path = tmp_path / name
    writers = {".tif": files.write_tiff, ".svs": files.write_svs}
    writers.get(path.suffix, lambda path, rgb: Image.fromarray(rgb).save(path))(path, RGB)
    url = f"{server.url}/{name}{SIGNED}"
    assert np.array_equal(read(url), read(path)) and np.array_equal(read(path.as_uri()), read(path))
    with open_slide(url, 2) as slide:
        assert (slide.name, slide.path, slide.source) == (name, None, url)
    assert all(asked.endswith(SIGNED) for asked in server.paths)


def test_only_the_level_that_is_needed_is_fetched(tmp_path, server):
    rgb = files.stained(3072, 2048)
    path = files.write_tiff(tmp_path / "a.tif", rgb, 0.5, factors=[4, 16], tile=(256, 256), compression="zlib")
    assert np.array_equal(read(f"{server.url}/a.tif", 8), files.shrink(rgb, 16))
    assert server.sent < path.stat().st_size / 3


def test_a_remote_slide_that_tiffslide_has_open(tmp_path, server):
    files.write_tiff(tmp_path / "a.tif", RGB)
    with tiffslide.TiffSlide(f"{server.url}/a.tif") as opened:
        assert np.array_equal(read(opened), RGB)
        assert opened.read_region((0, 0), 0, (8, 8)).size == (8, 8)


@pytest.mark.parametrize("garbage", ["undecodable", "other pixels"])
def test_garbage_above_a_skipped_tile_of_an_svs_is_repaired(tmp_path, server, garbage):
    path = files.write_svs(tmp_path / "a.svs", files.stained(1024, 768))
    files.drop_tile(path, 5)
    if garbage == "other pixels":
        files.copy_tile(path, source=10, target=1, page=2)
    else:
        files.zero_tile(path, 1, page=2)
    with openslide.OpenSlide(path) as reference:
        rgba = reference.read_region((0, 0), 1, reference.level_dimensions[1])
    expected = np.asarray(Image.alpha_composite(Image.new("RGBA", rgba.size, "white"), rgba).convert("RGB"))
    assert np.abs(read(path) - expected).max() <= 1 and (expected[2:14, 82:94] == 255).all()
    assert np.abs(read(f"{server.url}/a.svs") - expected)[:64, 64:128].mean() < 3


def test_the_real_ndpi_is_read_from_a_url_and_declined(tmp_path, server, shared_data):
    (tmp_path / "a.ndpi").write_bytes((shared_data / "formats" / "test3-TRITC 2 (560).ndpi").read_bytes())
    with pytest.raises(SlideError, match="fluorescence"):
        read(f"{server.url}/a.ndpi")


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("absent", "answered 404"),
        ("expired", "answered 403"),
        ("no ranges", "range requests"),
        ("cut short", "truncated"),
        ("sign-in page", "none of them"),
        ("philips", "Download the slide"),
        ("gone", "cannot be fetched"),
    ],
)
def test_a_failure_names_its_cause_and_no_secret(tmp_path, server, fault, cause):
    path = files.write_tiff(tmp_path / "a.tif", files.stained(1024, 1024))
    server.has_ranges, server.status = fault != "no ranges", 403 if fault == "expired" else None
    if fault == "absent":
        path.unlink()
    elif fault == "cut short":
        path.write_bytes(path.read_bytes()[:200])
    elif fault == "sign-in page":
        path.write_text("<html>Sign in</html>")
    elif fault == "philips":
        files.write_philips(path, RGB)
    elif fault == "gone":
        server.shutdown()
        server.server_close()
    url = f"{server.url.replace('//', '//ann:s3cret@')}/a.tif{SIGNED}"
    with pytest.raises(SlideError, match=cause) as raised:
        read(url)
    assert "s3cret" not in "".join(traceback.format_exception(raised.value))


def test_every_url_in_a_text_loses_its_secrets():
    text = "See https://ann:p@ss@host/a b.svs?sig=1&next=http://x/y#z and s3://key:secret@bucket/c.tif, or C:/what?.tif"
    assert redact(text).startswith("See https://host/a b.svs and s3://bucket/c.tif")
    assert redact("No URL here? #2") == "No URL here? #2"


@pytest.mark.parametrize(
    ("path", "kept"),
    [
        ("s/{}/2024/Präparat_123456 1.svs", "/Präparat_123456 1.svs"),
        ("index.php/s/{}/download: not 3 µm/px", ": not 3 µm/px"),
        ("data/{}", "https://host/~"),
        ("{}.tif.x/a.ome.TIF;session={}", "/a.ome.TIF"),
    ],
)
@pytest.mark.parametrize("key", ["s3cret", "s3cret-and-long"])
def test_a_key_in_the_path_is_hidden_and_still_tells_slides_apart(path, kept, key):
    first, second = (redact("https://host/" + path.replace("{}", key + end)) for end in "AB")
    assert "s3cret" not in first and kept in first and first != second and redact(first) == first
    assert redact("s3://bucket/a-long-folder/a.svs") == "s3://bucket/a-long-folder/a.svs"
